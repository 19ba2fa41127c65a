// Events, from real daemons to a store.
#include "tests/e2e/site/alerting.hpp"

namespace tessera::test::alerting {
namespace {

TEST_CASE("events: a note, a boot and a crash reach the store once, and are no metrics") {
  const Scratch site;
  Collector collector(site, "collector", "10m");
  const std::string metrics = free_address();
  collector.config["prometheus"]["listen"] = metrics;
  Node node(site, "n1", {collector.address()});
  node.start().stop();
  site.write("n1/state/journal/boot", "an earlier boot\n");
  node.trial("weak", "100ms", fmt::format(R"("fault": "crash", "trigger": "{}")", site / "trigger"))
      .start();
  const std::string text = "drained: \"DIMM\" <3>\x1b[0m";
  REQUIRE(node.tessera({"event", text, "--job", "77", "--severity", "Warning"}).status == 0);
  REQUIRE(node.tessera({"event", "new", "cables", "--kind", "repair", "--node", "n[5-6]"}).status ==
          0);
  REQUIRE(collector.start().takes_samples("weak", 1));
  site.write("trigger", "");
  REQUIRE(eventually([&] { return node.health("samplers", "weak")["faults"] != 0; }));
  site.remove("trigger");
  REQUIRE(eventually([&] { return count_of(collector.stored(), "sampler_crashed n1") > 0; }));
  node.stop();
  REQUIRE(node.start().takes_samples("t", 2));

  CHECK(collector.stored({"--limit", "3"}) == "node_boot n1, note n1, repair n[5-6]");
  CHECK(count_of(collector.stored(), "node_boot") == 1);
  CHECK(collector.stored({"--node", "n6"}) == "repair n[5-6]");
  CHECK(collector.stored({"--until", "1h"}).empty());
  const std::vector<Json::Value> of_job = collector.events({"--job", "77"});
  REQUIRE(of_job.size() == 1);
  CHECK(of_job[0]["values"]["message"] == text);
  CHECK(of_job[0]["values"]["severity"] == "warning");
  CHECK_THAT(run_tessera({"query", "events", "--store", collector.path("history")}).out,
             has_text("<3>\\x1b[0m"));
  CHECK_THAT(collector.tessera({"ls"}).out, !has_text("events"));
  CHECK_THAT(run({"curl", "-s", "--noproxy", "*", "http://" + metrics + "/metrics"}).out,
             has_text("tessera_trial") && !has_text("tessera_events"));
  for (const Words& bad :
       {Words{"event", " "}, Words{"event", "x", "--kind", "a b"},
        Words{"event", "x", "--node", "n["}, Words{"event", "x", "--severity", "loud"},
        Words{"event", std::string(1025, 'x')}})
    CHECK(node.tessera(bad).status == 2);
}

}  // namespace
}  // namespace tessera::test::alerting
