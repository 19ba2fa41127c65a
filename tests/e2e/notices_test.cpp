// How alerts reach the site's command, and what `check` says of their settings.
#include <filesystem>

#include "tests/e2e/site/alerting.hpp"

namespace tessera::test::alerting {
namespace {

/// The command has got one alert, and does not end until the file "hold" is removed.
struct HeldCommand {
  HeldCommand() {
    collector.config["alerts"]["group_wait"] = "0s";
    site.write("hold", "");
    collector.config["alerts"]["command"] = parse_json(
        fmt::format(R"(["/bin/sh", "-c", "cat >>{}; while [ -e {} ]; do sleep 0.1; done"])",
                    collector.path("told"), site / "hold"));
    node.emplace(site, "n1", Words{collector.start().address()});
    node->set_errors(1);
    node->start();
    collector.check_told("memory_errors n1");
  }

  const Scratch site;
  Collector collector{site, "collector", "10m"};
  std::optional<Node> node;
};

TEST_CASE_METHOD(
    HeldCommand,
    "alerts: what waits for a slow command outlasts a restart, and forget ends an alert") {
  node->stop();
  REQUIRE(collector.tessera({"ctl", "forget", "n1"}).status == 0);
  collector.stop();
  CHECK(collector.told() == "memory_errors n1");
  site.remove("hold");
  collector.start();
  collector.check_told("memory_errors n1, memory_errors_ended n1");
}

TEST_CASE_METHOD(HeldCommand, "alerts: after a reload, the command still runs once at a time") {
  collector.config["alerts"]["rules"] = parse_json(
      R"([{"name": "always", "schema": "tessera_sinks", "metric": "lag", "at_least": 0}])");
  REQUIRE(collector.reload().status == 0);
  REQUIRE(eventually([&] { return count_of(collector.stored(), "always") == 1; }));
  CHECK(collector.told() == "memory_errors n1");
  site.remove("hold");
  collector.check_told("memory_errors n1, always collector");
}

TEST_CASE("alerts: a start that waits for its group outlasts a reload, and is told at a stop") {
  const Scratch site;
  Collector collector(site, "collector", "10m");
  collector.config["alerts"]["group_wait"] = "1h";
  Node node(site, "n1", {collector.start().address()});
  node.set_errors(1);
  node.start();
  REQUIRE(collector.takes_samples("n1/edac", 2));
  node.set_errors(0);
  REQUIRE(collector.takes_samples("n1/edac", 10));
  collector.config["alerts"]["exempt_nodes"] = "n9";
  REQUIRE(collector.reload().status == 0);
  REQUIRE(collector.takes_samples("n1/edac", 2));
  CHECK(collector.told().empty());
  collector.stop();
  collector.check_told("memory_errors n1, memory_errors_ended n1");
}

TEST_CASE("alerts: a command that hangs or fails holds up nothing, and shows in status") {
  const Scratch site;
  Collector collector(site, "collector", "10m");
  collector.config["alerts"]["group_wait"] = "0s";
  const bool hangs = GENERATE(true, false);
  // Its argument must reach it as it is, and no descriptor of the daemon's may.
  site.write("command", fmt::format("#!/bin/sh\necho \"$1\" $(ls /proc/self/fd | wc -l) >{}\n"
                                    "while {} && [ -e {} ]; do sleep 0.1; done\nexit 3\n",
                                    site / "ran", hangs, site / "command"));
  std::filesystem::permissions(site / "command", std::filesystem::perms::owner_all);
  collector.config["alerts"]["command"] =
      parse_json(fmt::format(R"(["{}", "a b; `c` *"])", site / "command"));
  Node node(site, "n1", {collector.start().address()});
  node.set_errors(1);
  node.start();
  REQUIRE(eventually(
      [&] { return path_exists(site / "ran") && slurp(site / "ran") == "a b; `c` * 4\n"; }));
  node.set_errors(0);
  CHECK(
      eventually([&] { return collector.stored() == "memory_errors n1, memory_errors_ended n1"; }));
  site.remove("command");
  CHECK(eventually([&] {
    return count_of(collector.tessera({"status"}).err, "the alert command failed: ") == 1;
  }));

  // A reload has not mended it.
  site.write("command", "#!/bin/sh\nexit 3\n");
  std::filesystem::permissions(site / "command", std::filesystem::perms::owner_all);
  collector.config["alerts"]["alertmanager"] = "http://" + free_address();
  REQUIRE(collector.reload().status == 0);
  REQUIRE(eventually(
      [&] { return count_of(collector.tessera({"status"}).err, "Alertmanager http") == 1; }));
  CHECK_THAT(collector.tessera({"status"}).err, has_text("the alert command failed: "));
}

TEST_CASE("alerts: check says what each rule does, and names what is wrong with one") {
  const Scratch site;
  Daemon collector(site, "collector");
  const auto check = [&](const std::string& alerts) {
    collector.listen().config["alerts"] = parse_json(alerts);
    collector.write_config();
    const Outcome outcome = collector.tessera({"check"});
    return fmt::format("{}: {}{}", outcome.status, outcome.out, outcome.err);
  };
  const auto check_rule = [&](const std::string& keys) {
    return check(R"({"rules": [{"name": "r", )" + keys + "}]}");
  };
  CHECK_THAT(check_rule(R"("figure": "cpu_busy", "below": 2.5, "for": "1h", "nodes": "n[1-4]")"),
             has_text("0: ") && has_text("warning if cpu_busy is below 2.5 for 1h, on n[1-4]"));
  for (const auto& [keys, cause] : std::map<std::string, std::string>{
           {R"("figure": "cpu_bussy", "above": 1)", "did you mean 'cpu_busy'"},
           {R"("figure": "power")", "it needs one of: above"},
           {R"("figure": "power", "above": 1, "below": 2)", "only one comparison"},
           {R"("figure": "memory_used", "above": "2G")", "in the metric's own unit, not '2G'"},
           {R"("schema": "figures", "metric": "load", "equal": "high")", "and 'high' is none"},
           {R"("schema": "figures", "metric": "load", "equal": "nan")", "and 'nan' is none"},
           {R"("metric": "x", "above": 1)", "it needs either"},
           {R"("figure": "power", "above": 1, "severity": "high")", "no severity 'high'"},
           {R"("figure": "power", "above": 1, "nodes": "n[1")", "is not closed"}})
    CHECK_THAT(check_rule(keys), has_text("2: ") && has_text(cause));
  CHECK_THAT(check(R"({"disable": "node_silence"})"), has_text("did you mean 'node_silent'"));
  CHECK_THAT(check(R"({"alertmanager": "u:secret@mon1:9093"})"),
             has_text("expected a URL") && !has_text("secret"));
  CHECK_THAT(check(R"({"command": "/bin/echo hello"})"), has_text("no shell is used"));

  if (geteuid() != 0) return;
  site.write("private", "#!/bin/sh\n");
  std::filesystem::permissions(site / "private", std::filesystem::perms::owner_all);
  collector.config["user"] = "nobody";
  CHECK_THAT(check(fmt::format(R"({{"command": "{}"}})", site / "private")),
             has_text("2: ") && has_text("user nobody may not run"));
}

}  // namespace
}  // namespace tessera::test::alerting
