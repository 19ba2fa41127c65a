// When alerts begin and end, among real daemons.
#include <list>

#include "tests/e2e/site/alerting.hpp"

namespace tessera::test::alerting {
namespace {

TEST_CASE("alerts: Alertmanager shows a killed node as firing, and then as resolved") {
  if (!find_program("prometheus-alertmanager"))
    SKIP_TEST("prometheus-alertmanager is not installed");
  const Scratch site;
  const std::string address = free_address();
  site.write("am.yml", "route: {receiver: nobody}\nreceivers: [{name: nobody}]\n");
  Collector collector(site, "collector");
  collector.config["alerts"]["alertmanager"] = "http://" + address + "/";
  Node node(site, "n1", {collector.start().address()});
  node.start();
  REQUIRE(collector.takes_samples("t", 2));
  node.kill();

  // While it is down, all else goes on, and status says so.
  collector.check_told("node_silent n1");
  CHECK_THAT(collector.tessera({"status"}).err, has_text("Alertmanager http://" + address + ": "));
  CHECK_THAT(collector.tessera({"status"}).out, has_text("critical  node_silent  n1"));
  if (path_exists(build_path("libexec/tessera/tessera-top")))
    CHECK_THAT(collector.tessera({"top"}).out,
               has_text("Alerts firing: 1.") && has_text("node_silent"));

  const Process server({"prometheus-alertmanager", "--config.file=" + (site / "am.yml"),
                        "--storage.path=" + (site / "am"), "--web.listen-address=" + address,
                        "--cluster.listen-address="});
  const auto active = [&] {
    const Outcome answer =
        run({"curl", "-sf", "--noproxy", "*", "http://" + address + "/api/v2/alerts"});
    return answer.status == 0 ? parse_json(answer.out) : Json::Value();
  };
  REQUIRE(eventually([&] { return active().size() == 1; }, 60s));
  CHECK(active()[0]["labels"] ==
        parse_json(R"({"alertname": "node_silent", "node": "n1", "severity": "critical"})"));
  CHECK(active()[0]["status"]["state"] == "active");

  node.start();
  CHECK(eventually([&] { return active() == Json::arrayValue; }));
  collector.check_told("node_silent n1, node_back n1");
  CHECK(eventually([&] { return collector.tessera({"status"}).status == 0; }));
}

TEST_CASE("alerts: a node that is no longer watched is not said to be back") {
  const Scratch site;
  Collector collector(site, "collector");
  Node node(site, "n1", {collector.start().address()});
  node.start();
  REQUIRE(collector.takes_samples("t", 2));
  node.kill();
  collector.check_told("node_silent n1");

  const auto [key, value, restarts] =
      GENERATE(table<std::string, Json::Value, bool>({{"exempt_nodes", "n1", false},
                                                      {"disable", "node_silent", false},
                                                      {"silent_after", "1h", false},
                                                      {"enabled", false, false},
                                                      {"enabled", false, true}}));
  CAPTURE(key, restarts);
  collector.config["alerts"][key] = value;
  collector.config["alerts"]["group_wait"] = "0s";
  if (restarts) {
    collector.stop();
    collector.start();
  } else {
    REQUIRE(collector.reload().status == 0);
  }
  collector.check_told("node_silent n1, node_silent_ended n1");
  CHECK(eventually([&] {
    const auto firing =
        parse_json_lines(run_tessera({"query", "tessera_alerts", "--store",
                                      collector.path("history"), "--last", "1", "--format", "json"})
                             .out);
    return firing.size() == 1 && firing[0]["rows"].empty();
  }));
}

TEST_CASE("alerts: a dead relay gives one notice, and its backlog and a restart give no more") {
  const Scratch site;
  Collector collector(site, "collector", "8s");
  Daemon relay(site, "relay");
  relay.listen().forward({collector.start().address()}).start();
  std::list<Node> nodes;
  for (const char* name : {"n1", "n2", "n3"})
    nodes.emplace_back(site, name, Words{relay.address()}).start();
  for (const char* set : {"n1/t", "n2/t", "n3/t"}) REQUIRE(collector.takes_samples(set, 2));
  // Its own health, which comes once a minute, may or may not have made it known.
  collector.config["alerts"]["exempt_nodes"] = "relay";
  REQUIRE(collector.reload().status == 0);
  REQUIRE(collector.takes_samples("n1/t", 2));

  relay.kill();
  collector.check_told("node_silent n[1-3]");
  CHECK(collector.stored({"--node", "n2"}) == "node_silent n[1-3]");
  CHECK(collector.stored({"--node", "n4,collector"}).empty());
  // The queue of notices is saved just after the command starts, and before the next answer.
  REQUIRE(collector.tessera({"ls"}).status == 0);
  const bool crashes = GENERATE(true, false);
  crashes ? collector.kill() : collector.stop();
  collector.start();
  REQUIRE(nodes.front().takes_samples("t", 30));
  CHECK_THAT(collector.tessera({"status"}).out, has_text("node_silent  n[1-3]"));

  relay.start();
  // The nodes redial at different times, so they may come back in several notices.
  REQUIRE(
      eventually([&] { return count_of(collector.tessera({"status"}).out, "node_silent") == 0; }));
  for (const std::string name : {"n1", "n2", "n3"})
    CHECK(
        eventually([&] { return count_of(collector.stored({"--node", name}), "node_back") == 1; }));
  CHECK(count_of(collector.stored(), "node_silent") == 1);
  CHECK(count_of(collector.told(), "node_silent") == 1);
}

TEST_CASE("alerts: a fault that came and went during an outage raises none when it is replayed") {
  const Scratch site;
  Collector collector(site, "collector", "10m");
  collector.config["alerts"]["group_wait"] = "0s";
  Node node(site, "n1", {collector.address()});
  node.set_errors(1);
  REQUIRE(node.start().takes_samples("edac", 3));
  node.set_errors(0);
  // The outage goes on for 34 s. A newer sample may be a current one from a node with a slow clock.
  for (int part = 0; part < 10; ++part) REQUIRE(node.takes_samples("edac", 17));
  collector.start();
  REQUIRE(eventually([&] { return collector.latest_seq("edac") >= 170; }));
  REQUIRE(collector.takes_samples("edac", 30));
  CHECK(collector.stored().empty());
  CHECK(count_of(
            run_tessera({"query", "edac", "--store", collector.path("history"), "--format", "json"})
                .out,
            R"("ue_count":1)") >= 3);
  node.set_errors(2);
  collector.check_told("memory_errors n1");
}

TEST_CASE("alerts: a failover to the twin repeats none, and the twin tells of the end") {
  const Scratch site;
  Collector first(site, "first");
  Collector second(site, "second");
  first.config["partners"] = second.address();
  second.config["partners"] = first.address();
  second.start();
  Node node(site, "n1", {first.start().address(), second.address()});
  node.set_errors(1);
  node.start();
  first.check_told("memory_errors n1");
  REQUIRE(first.takes_samples("t", 20));

  first.kill();
  REQUIRE(second.takes_samples("edac", 10));
  CHECK_THAT(second.tessera({"status"}).out, has_text("memory_errors"));
  REQUIRE(reaches_state(first.start(), "producers", "n1", "moved"));
  node.set_errors(0);
  second.check_told("memory_errors_ended n1");

  // Both miss the node, and the one that had it last says so.
  node.kill();
  second.check_told("memory_errors_ended n1, node_silent n1");
  REQUIRE(eventually([&] { return count_of(first.tessera({"status"}).out, "node_silent") == 1; }));
  first.stop();
  CHECK(first.stored() == "memory_errors n1");
}

/// The node reports to the first alone, and the second knows of it.
struct Twins {
  Twins() {
    first.config["partners"] = second.address();
    second.config["partners"] = first.address();
    first.start();
    node.start();
    // A health set may come first, and would have the second expect the node in a minute.
    REQUIRE(first.takes_samples("t", 2));
    REQUIRE(reaches_state(second.start(), "producers", "n1", "moved"));
  }

  const Scratch site;
  Collector first{site, "first"};
  Collector second{site, "second"};
  Node node{site, "n1", {first.address()}};
};

TEST_CASE_METHOD(
    Twins, "alerts: the twin misses a node that dies with its collector, until either forgets it") {
  first.kill();
  node.kill();
  second.check_told("node_silent n1");
  const auto stored_firing = [&] {
    return run_tessera({"query", "tessera_alerts", "--store", second.path("history"), "--last", "1",
                        "--format", "json"})
        .out;
  };
  CHECK(eventually([&] { return count_of(stored_firing(), R"("nodes":"n1")") == 1; }));

  // It may have been killed when it had saved only the interval of the node's health sets.
  first.start();
  REQUIRE(eventually([&] { return first.health("producers", "n1")["state"] == "silent"; }, 120s));
  REQUIRE(second.tessera({"ctl", "forget", "n1"}).status == 0);
  second.check_told("node_silent n1, node_forgotten n1");
  CHECK(eventually([&] { return first.health("producers", "n1")["state"].isNull(); }));
  CHECK(second.health("producers", "n1").isNull());
  CHECK(eventually([&] { return count_of(stored_firing(), R"("rows":{})") == 1; }));
  first.stop();
  CHECK(first.stored().empty());
}

TEST_CASE_METHOD(
    Twins, "alerts: a twin that was down is told to forget a node, though a reload came between") {
  second.stop();
  node.kill();
  REQUIRE(reaches_state(first, "producers", "n1", "silent"));
  REQUIRE(first.tessera({"ctl", "forget", "n1"}).status == 0);
  first.config["alerts"]["silent_after"] = "7s";
  REQUIRE(first.reload().status == 0);
  second.start();
  CHECK(eventually([&] { return second.health("producers", "n1").isNull(); }));
}

TEST_CASE("alerts: a wrong clock, a failing store and lost samples each fire") {
  const Scratch site;
  Collector collector(site, "collector");
  Node node(site, "n1", {collector.address()});
  SECTION("a clock") {
    std::string shift;
    put_word(shift, Nanos(1h).count());
    site.write("shift", shift);
    collector.start();
    node.start({preload({"wall_step"}), "WALL_STEP_FILE=" + (site / "shift")});
    collector.check_told("clock_wrong n1");
  }
  SECTION("a store") {
    REQUIRE(reaches_state(collector.store("sqlite").start(), "sinks", "sqlite", "working"));
    std::optional<DatabaseLock> lock;
    REQUIRE(eventually(
        [&] { return !sql(collector.database(), "SELECT * FROM tessera__cursors").empty(); }));
    lock.emplace(collector.database());
    node.start();
    collector.check_told("store_failing collector");
    lock.reset();
    collector.check_told("store_failing collector, store_failing_ended collector");
  }
  SECTION("samples") {
    node.config["journal"]["max_size"] = "64KiB";
    node.trial("t", "5ms", R"("values": 500)").start();
    REQUIRE(eventually([&] { return node.health("sinks", "forward")["dropped"].asUInt64() > 0; }));
    collector.start();
    CHECK(eventually([&] { return collector.told() == "samples_lost n1"; }));
  }
}

TEST_CASE("alerts: a condition's time goes on over reloads that leave its rule alone") {
  const Scratch site;
  Collector collector(site, "collector");
  collector.config["alerts"]["rules"] = parse_json(
      R"([{"name": "always", "schema": "tessera_sinks", "metric": "lag", "at_least": 0, "for": "3s"}])");
  collector.start();
  int reloads = 0;
  CHECK(eventually([&] {
    collector.config["alerts"]["exempt_nodes"] = fmt::format("n{}", ++reloads);
    return collector.reload().status == 0 && collector.told() == "always collector";
  }));
}

TEST_CASE("alerts: one that goes on firing takes the severity that a reload gives its rule") {
  const Scratch site;
  Collector collector(site, "collector");
  collector.config["alerts"]["group_wait"] = "1s";
  Json::Value& rules = collector.config["alerts"]["rules"];
  rules = parse_json(R"([{"name": "always", "schema": "trial", "metric": "v1", "at_least": 0}])");
  collector.trial("t", "20ms").start();
  collector.check_told("always collector");
  rules[0]["severity"] = "critical";
  REQUIRE(collector.reload().status == 0);
  collector.check_told("always collector, always_ended collector, always collector");
  CHECK(collector.events().at(0)["values"]["severity"] == "warning");
  CHECK(collector.events().at(2)["values"]["severity"] == "critical");
}

}  // namespace
}  // namespace tessera::test::alerting
