// The rules that judge samples.
#include "tests/analysis/alert_watch.hpp"

namespace tessera::test::alert_rules {
namespace {

struct Case {
  std::string rule;
  Schema schema;
  Words well;
  Words nearly;  ///< It must not fire.
  Words bad;
  std::string message;
};

TEST_CASE("each built-in rule on samples fires once, ends once, and lets a near miss pass") {
  const Schema nvml = table(
      "nvml", {"reachable", "ecc_uncorrected+", "throttle_sw_power_cap", "throttle_hw_thermal"});
  const Schema port = table("infiniband", {"state", "rate"});
  const Schema nic = table("slingshot", {"link_up", "link_rate"});
  const Schema sinks = table("tessera_sinks", {"ok", "state$", "full_in", "detail$", "in_trouble"});
  const Words gpu = {"1", "0", "0", "0"};
  const Case cases[] = {
      {"memory_errors",
       table("edac", {"ce_count+", "ue_count+"}),
       {"0", "0"},
       {"9", "0"},
       {"9", "2"},
       "2 uncorrected memory errors"},
      {"memory_errors",
       nvml,
       gpu,
       {"1", "-", "0", "0"},
       {"1", "1", "0", "0"},
       "1 uncorrected memory error"},
      {"gpu_lost", nvml, gpu, {"-", "0", "0", "0"}, {"0", "-", "-", "-"}, "cannot be reached"},
      {"gpu_throttled", nvml, gpu, {"1", "0", "1", "0"}, {"1", "0", "1", "1"}, "slowed for heat"},
      {"gpu_throttled", table("amdgpu", {"throttled"}), {"0"}, {"-"}, {"1"}, "slowed"},
      {"link_down", port, {"4", "100"}, {"-", "-"}, {"1", "10"}, "is down"},
      {"link_down", nic, {"1", "200"}, {"-", "-"}, {"0", "-"}, "is down"},
      {"link_slowed",
       port,
       {"4", "200000000000"},
       {"4", "-"},
       {"4", "50000000000"},
       "50 Gb/s, not 200"},
      {"powerpmu_failed",
       table("powerpmu", {"verdict$", "reason$"}),
       {"pass", "-"},
       {"inconclusive", "busy"},
       {"fail", "bits"},
       "failed: bits"},
      {"gemini_stalled",
       table("gpcd_gemini_links", {"inq_stalled", "credit_stalled"}),
       {"0", "0"},
       {"50", "49"},
       {"3", "80"},
       "80%"},
      {"store_failing",
       sinks,
       {"1", "working", "-", "-", "0"},
       {"1", "working", "9000000", "note", "0"},
       {"0", "behind", "-", "slow", "1"},
       "is behind: slow"},
      {"disk_filling",
       sinks,
       {"1", "working", "-", "-", "0"},
       {"1", "working", "700000", "-", "0"},
       {"0", "working", "86400", "-", "0"},
       "full in 1d"}};
  for (const auto& [rule, schema, well, nearly, bad, message] : cases) {
    CAPTURE(rule, schema.name);
    Watch watch;
    CHECK(watch.run(1min, {schema, well, {"x"}}).empty());
    CHECK(watch.run(10min, {schema, nearly, {"x"}}).empty());
    CHECK(watch.run(20min, {schema, bad, {"x"}}) == rule + " n1");
    CHECK_THAT(watch.message, has_text("x: ") && has_text(message));
    // An absent value does not end it. Only full_in is absent to say that all is well.
    if (rule != "disk_filling")
      CHECK(watch.run(1min, {schema, Words(bad.size(), "-"), {"x"}}).empty());
    CHECK(watch.run(1min, {schema, well, {"x"}}) == rule + "_ended n1");
  }
}

TEST_CASE("a port without a cable, a brief fault and a failing forwarder raise no alert") {
  Watch watch;
  const Schema port = table("infiniband", {"state", "rate", "link_downed+"});
  CHECK(watch.run(5min, {port, {"1", "10", "0", "4", "100", "0"}, {"unused", "used"}}).empty());
  CHECK(watch.run(20s, {port, {"1", "10", "0", "1", "10", "1"}, {"unused", "used"}}).empty());
  CHECK(watch.run(5min, {port, {"1", "10", "0", "4", "100", "1"}, {"unused", "used"}}).empty());
  CHECK(watch.run(5min, {table("tessera_sinks", {"ok", "state$"}), {"0", "failing"}, {"forward"}})
            .empty());
  // link_downed reveals a port that went down before its first sample.
  CHECK(watch.run(5min, {port, {"1", "10", "3"}, {"other"}}) == "link_down n1");
}

TEST_CASE("a filling disk does not hide a store's other trouble") {
  Watch watch;
  const Schema sinks = table("tessera_sinks", {"ok", "state$", "full_in", "in_trouble"});
  CHECK(watch.run(5min, {sinks, {"0", "working", "86400", "0"}, {"x"}}) == "disk_filling n1");
  CHECK(watch.run(5min, {sinks, {"0", "working", "86400", "1"}, {"x"}}) == "store_failing n1");
}

TEST_CASE("a store that has not committed since its start does not end the alert of its disk") {
  Watch watch;
  const Schema sinks = table("tessera_sinks", {"full_in", "delivered+"});
  CHECK(watch.run(5min, {sinks, {"86400", "900"}, {"x"}}) == "disk_filling n1");
  CHECK(watch.run(5min, {sinks, {"-", "0"}, {"x"}}).empty());
  CHECK(watch.run(5min, {sinks, {"-", "7"}, {"x"}}) == "disk_filling_ended n1");
}

TEST_CASE(
    "a site's rule compares a metric, a rate, a text or a figure, for a time and on its nodes") {
  using enum AlertRule::Comparison;
  const Schema sensors = table("hwmon", {"temperature", "state$", "errors+"});
  Watch watch({{.name = "hot",
                .schema = "hwmon",
                .metric = "temperature",
                .rows = {"cpu*"},
                .threshold = "90",
                .hold = 1min,
                .nodes = "n[1-2]"},
               {.name = "odd",
                .schema = "hwmon",
                .metric = "state",
                .comparison = unequal,
                .threshold = "fine"},
               {.name = "noisy",
                .schema = "hwmon",
                .metric = "errors",
                .of_rate = true,
                .comparison = at_least,
                .threshold = "2"},
               {.name = "full", .metric = "memory_used", .threshold = "1e6"}});
  CHECK(watch.run(5min, {sensors, {"90", "fine", "5000", "99", "fine", "0"}, {"cpu0", "disk"}})
            .empty());
  CHECK(watch
            .run(5min, {.schema = sensors,
                        .values = {"99", "fine", "0"},
                        .labels = {"cpu0"},
                        .producer = "n3"})
            .empty());
  CHECK(watch.run(50s, {sensors, {"91", "fine", "5000"}, {"cpu0"}}).empty());
  CHECK(watch.run(40s, {sensors, {"91", "fine", "5000"}, {"cpu0"}}) == "hot n1");
  CHECK(watch.message == "cpu0: temperature is 91, above 90");
  CHECK(watch.run(1min, {sensors, {"91", "burnt", "5000"}, {"cpu0"}}) == "odd n1");
  int errors = 5000;
  CHECK(watch.run(1min, [&] {
    watch.see({sensors, {"91", "burnt", std::to_string(errors += 20)}, {"cpu0"}});
  }) == "noisy n1");
  CHECK(watch.run(1min, {sensors}) == "hot_ended n1, noisy_ended n1, odd_ended n1");

  const Schema memory{"meminfo", {gauge("MemTotal", "kB", ""), gauge("MemAvailable", "kB", "")}};
  CHECK(watch.run(1min, {memory, {"2000", "1100"}}).empty());
  CHECK(watch.run(1min, {memory, {"2000", "1000"}}) == "full n1");
  CHECK(watch.message == "memory_used is 1024000, above 1e6");
}

TEST_CASE("a site's rule that can never fire says why") {
  const auto fault_of = [](const AlertRule& given) {
    const auto rule = analysis::make_site_rule(given);
    CHECK_FALSE(rule->reads(table("s", {"heat", "state$"})));
    return rule->fault();
  };
  CHECK_THAT(fault_of({"r", "s", "haet"}), has_text("s has no metric 'haet'"));
  CHECK_THAT(fault_of({.name = "r", .schema = "s", .metric = "heat", .of_rate = true}),
             has_text("no counter"));
  CHECK_THAT(fault_of({.name = "r", .schema = "s", .metric = "state", .threshold = "3"}),
             has_text("is a text"));
}

TEST_CASE(
    "the time for which a condition must hold starts anew after an absent value or a silence") {
  Watch watch({{.name = "hot", .schema = "s", .metric = "heat", .threshold = "5", .hold = 1min}});
  const Schema schema = table("s", {"heat"});
  const SampleSpec hot{schema, {"9"}, {"x"}};
  CHECK(watch.run(40s, hot).empty());
  const bool is_silent = GENERATE(false, true);
  CHECK((is_silent ? watch.run(5min, [] {}) : watch.run(5min, {schema, {"-"}, {"x"}})).empty());
  CHECK(watch.run(50s, hot).empty());
  CHECK_THAT(watch.run(40s, hot), has_text("hot "));
}

TEST_CASE("the rules after a reload know each port's best rate") {
  Watch watch;
  const Schema port = table("infiniband", {"state", "rate"});
  CHECK(watch.run(1min, {port, {"4", "200000000000"}, {"x"}}).empty());
  const analysis::SampleRules old = std::exchange(watch.rules, analysis::make_builtin_rules({}));
  for (const auto& rule : watch.rules) {
    for (const auto& before : old) rule->take_over(*before);
  }
  CHECK(watch.run(5min, {port, {"4", "100000000000"}, {"x"}}) == "link_slowed n1");
}

TEST_CASE("a link_down alert stays when its port disappears") {
  Watch watch;
  const Schema port = table("infiniband", {"state", "link_downed+"});
  CHECK(watch.run(5min, {port, {"1", "3"}, {"x"}}) == "link_down n1");
  CHECK(watch.run(5min, {port, {"4", "0"}, {"y"}}).empty());
  CHECK(watch.run(5min, {port, {"4", "3"}, {"x"}}) == "link_down_ended n1");
}

TEST_CASE("a rule disowns alerts of other nodes or severities, and reports an unseen schema") {
  Watch watch({{.name = "r", .schema = "fiel", .metric = "v", .threshold = "1", .nodes = "n2"}});
  const analysis::SampleRule& rule = *watch.rules.back();
  CHECK_FALSE(rule.disowns({.node = "n2", .rule = "r", .severity = "warning"}));
  CHECK_FALSE(rule.disowns({.node = "n1", .rule = "other", .severity = "info"}));
  CHECK(rule.disowns({.node = "n1", .rule = "r", .severity = "warning"}));
  CHECK(rule.disowns({.node = "n2", .rule = "r", .severity = "info"}));
  watch.run(59min, [] {});
  CHECK(rule.fault().empty());
  watch.run(2min, [] {});
  CHECK_THAT(rule.fault(), has_text("no sample of the schema 'fiel'"));
}

}  // namespace
}  // namespace tessera::test::alert_rules
