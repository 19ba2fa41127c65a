#include "transport/native/hole_search.hpp"

#include "tests/core/random_samples.hpp"
#include "tests/support/catch.hpp"
#include "transport/native/protocol.hpp"

namespace tessera::test {
namespace {

using journal::Ledger;
using transport::HoleSearch;

/// One question and its answer, through the frames' payloads. False if there was nothing to ask.
bool ask(HoleSearch& search, size_t number, const Ledger& partner, Nanos now) {
  const auto question = search.question(number, now);
  if (question.empty()) return false;
  const std::string answer = transport::answer_holes(transport::encode_holes(question), partner);
  search.take_answer(number, transport::parse_holdings(answer));
  return true;
}

Ledger::Totals sum_of(const Ledger& ledger) {
  Ledger::Totals sum;
  for (const auto& [name, totals] : ledger.totals(true)) {
    sum.missing += totals.missing;
    sum.at_partner += totals.at_partner;
    sum.unconfirmed += totals.unconfirmed;
  }
  return sum;
}

TEST_CASE("the holes of thousands of nodes are missing only if every partner denies them") {
  Ledger here;
  Ledger first;
  Ledger second;
  constexpr uint64_t sets = 9'999;
  SetInfo info = *plain_set("s", 1);
  for (uint64_t index = 0; index < sets; ++index) {
    info.producer.name = "n" + std::to_string(index / 3);
    info.name = "s" + std::to_string(index % 3);
    const SetPtr set = make_set(info);
    first.enter(set, 1);
    second.enter(set, 2);
    here.enter(set, 4);
  }
  HoleSearch search(here, 2);
  while (ask(search, 0, first, 1s)) {
  }
  CHECK(search.waits_for(1));
  CHECK(sum_of(here).missing == 0);

  while (ask(search, 1, second, 1s) || ask(search, 0, first, 1s)) {
  }
  CHECK(sum_of(here).at_partner == 2 * sets);
  CHECK(sum_of(here).missing == sets);
  CHECK(sum_of(here).unconfirmed == 0);

  // A relay's backlog brings the partner one of them.
  second.enter(make_set(info), 3);
  CHECK_FALSE(ask(search, 1, second, 30s));
  while (ask(search, 1, second, 61s) || ask(search, 0, first, 61s)) {
  }
  CHECK(sum_of(here).missing == sets - 1);
}

TEST_CASE("a partner whose answer would be long gives it in parts") {
  Ledger here;
  Ledger partner;
  constexpr uint64_t sets = 12;
  constexpr uint64_t each = 60'000;
  for (uint64_t index = 0; index < sets; ++index) {
    const SetPtr set = plain_set("s" + std::to_string(index), 1);
    for (uint64_t count = 1; count <= each; ++count) partner.enter(set, 2 * count);
    here.enter(set, 2 * each + 1);
  }
  HoleSearch search(here, 1);
  int parts = 0;
  while (ask(search, 0, partner, 1s)) ++parts;
  CHECK(parts > 1);
  CHECK(sum_of(here).at_partner == sets * each);
  CHECK(sum_of(here).missing == sets * each);
}

TEST_CASE("a new hole is asked about within a second, and an answer that does not fit is refused") {
  Ledger here;
  HoleSearch search(here, 1);
  CHECK(search.question(0, 1s).empty());
  here.enter(plain_set("s", 1), 3);
  CHECK(search.question(0, 1500ms).empty());
  REQUIRE(search.question(0, 2s).size() == 1);
  for (const size_t count : {0, 2})
    CHECK_THROWS_AS(search.take_answer(0, std::vector<journal::SeqRanges>(count)), FormatError);
  CHECK(sum_of(here).unconfirmed == 2);
}

}  // namespace
}  // namespace tessera::test
