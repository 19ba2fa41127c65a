// The rules about nodes, on a pipeline in this process and with a clock that the test moves.
#include "transport/alerts/node_rules.hpp"

#include "core/base/format.hpp"
#include "core/pipeline/health_table.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {
namespace {

TEST_CASE("samples_lost fires again after a node's count of losses has fallen") {
  const Scratch scratch;
  pipeline::Pipeline pipeline({.producer = "collector", .journal_size = 1 << 20},
                              scratch / "journal", {}, [] {});
  journal::Ledger& ledger = pipeline.journal().ledger();
  alerts::NodeRules rules(pipeline);
  analysis::AlertBook book(0ns);
  pipeline::Moment now = pipeline::Moment::now();
  // Each look comes so long after the last that an alert without new losses ends.
  const auto look = [&] {
    now.steady += pipeline::loss_counts_for + 5min;
    now.wall += pipeline::loss_counts_for + 5min;
    rules.judge(book, now);
    std::string told;
    for (const analysis::Notice& notice :
         book.take_notices(now.steady, now.wall, analysis::AlertBook::Hurry::ends))
      told += notice.has_ended ? notice.kind() : notice.first().message;
    return told;
  };
  const SetPtr set =
      make_set({{"n1"}, "s", 1, 1s, share_schema({"s", {gauge("v", "", "")}}), share_labels({})});
  ledger.enter(Loss{set, 1, 5});
  CHECK(look() == "5 of its samples have been lost on their way");

  const uint64_t still_lost = GENERATE(0, 2);
  for (uint64_t seq = still_lost + 1; seq <= 5; ++seq) ledger.enter(set, seq);  // by another route
  CHECK(look() == "samples_lost_ended");

  ledger.enter(Loss{set, 6, 6});
  CHECK(look() == fmt::format("{} of its samples have been lost on their way", still_lost + 1));
}

}  // namespace
}  // namespace tessera::test
