// The rules that judge samples, and the book of what is firing, on a clock that the test sets.
#include "analysis/alerts/rule.hpp"
#include "core/base/text.hpp"
#include "tests/stores/rig/store_rig.hpp"
#include "tests/support/catch.hpp"

namespace tessera::test {
namespace {

using analysis::AlertBook;
using analysis::Notice;

/// A schema with a table. A name that ends in '$' is a text, and one that ends in '+' a counter.
Schema table(const std::string& name, const Words& metrics) {
  Schema schema{name, {}, "row"};
  for (const std::string& metric : metrics) {
    const std::string stem = metric.substr(0, metric.size() - 1);
    schema.row_metrics.push_back(metric.ends_with('$')   ? text(stem, 32, "")
                                 : metric.ends_with('+') ? counter(stem, "", "")
                                                         : gauge(metric, "", ""));
  }
  return schema;
}

/// Each round is ten seconds.
struct Watch {
  explicit Watch(const std::vector<AlertRule>& own = {}) : rules(analysis::make_builtin_rules({})) {
    for (const AlertRule& rule : own) rules.push_back(analysis::make_site_rule(rule));
  }

  void see(SampleSpec spec) {
    spec.seq = now / 10s;
    spec.time = now;
    const Sample sample = sample_of(spec);
    for (const auto& rule : rules) {
      if (rule->reads(*sample.set->schema)) rule->see(sample, now + 25s, book, now);
    }
  }

  /// Returns "KIND NODES" for each notice of these rounds.
  std::string run(Nanos length, const std::function<void()>& each_round) {
    Words told;
    for (const Nanos end = now + length; now < end; now += 10s) {
      each_round();
      for (const auto& rule : rules) rule->tick(book, now);
      book.review(
          [&](const analysis::Alert& alert, Nanos seen) {
            return alert.node.empty() ? AlertBook::fate_of_job(now - seen) : AlertBook::Fate::keep;
          },
          now);
      for (const Notice& notice : book.take_notices(now, now)) {
        told.push_back(notice.kind() + " " + notice.nodes());
        message = notice.message();
      }
    }
    return join(told, ", ");
  }
  std::string run(Nanos length, const SampleSpec& spec) {
    return run(length, [&] { see(spec); });
  }

  analysis::SampleRules rules;
  AlertBook book{10s};
  Nanos now = 1000h;
  std::string message;
};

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

TEST_CASE("a job is idle only when none of its GPUs has worked for an hour") {
  const Schema gpus = table("job_gpus", {"job$", "start_time", "busy_time+"});
  Watch watch;
  const std::string start = std::to_string(watch.now / 1us);
  uint64_t busy = 0;
  const auto holding = [&](uint64_t work) {
    return [&, work] {
      watch.see({.schema = gpus, .values = {"7", start, "0"}, .labels = {"7/a"}, .producer = "n1"});
      watch.see({.schema = gpus,
                 .values = {"7", start, std::to_string(busy += work)},
                 .labels = {"7/a"},
                 .producer = "n2"});
    };
  };
  CHECK(watch.run(2h, holding(1'000'000)).empty());
  CHECK(watch.run(59min, holding(100)).empty());
  CHECK(watch.run(3min, holding(0)) == "gpus_idle n[1-2]");
  CHECK(watch.message == "job 7 has left all its 2 GPUs idle for over 1h");

  // A restart neither ends nor repeats it.
  watch.rules = analysis::make_builtin_rules({});
  CHECK(watch.run(2h, holding(0)).empty());
  CHECK(watch.run(1min, holding(1'000'000)) == "gpus_idle_ended n[1-2]");
  CHECK(watch.run(62min, holding(0)) == "gpus_idle n[1-2]");
  // A gap in its samples does not end it, but a sample without the job does.
  CHECK(watch.run(5min, [] {}).empty());
  CHECK(watch.run(5min, holding(0)).empty());
  CHECK(watch.run(1min, [&] {
    for (const char* node : {"n1", "n2"}) watch.see({.schema = gpus, .producer = node});
  }) == "gpus_idle_ended n[1-2]");

  // Work counts also once its node no longer has the job.
  CHECK(watch.run(2h, holding(1'000'000)).empty());
  const SampleSpec idle{gpus, {"7", start, "0"}, {"7/a"}};
  CHECK(watch.run(59min, idle).empty());
  CHECK(watch.run(3min, idle) == "gpus_idle n1");
  CHECK(watch.run(12min, [] {}) == "gpus_idle_ended n1");
}

TEST_CASE("a job is not idle while its working node is late after a restart, or is at a partner") {
  const Schema gpus = table("job_gpus", {"job$", "start_time", "busy_time+"});
  Watch watch;
  Watch partner;
  const std::string start = std::to_string((watch.now - 5h) / 1us);
  uint64_t busy = 1;
  const auto idle = [&] { watch.see({gpus, {"7", start, "0"}, {"7/a"}}); };
  const auto other = [&](uint64_t work) {
    return SampleSpec{.schema = gpus,
                      .values = {"7", start, std::to_string(busy += work)},
                      .labels = {"7/a"},
                      .producer = "n2"};
  };
  CHECK(watch.run(30s, idle).empty());

  SECTION("late") {
    CHECK(watch
              .run(2h,
                   [&] {
                     idle();
                     watch.see(other(1'000'000));
                   })
              .empty());
  }
  SECTION("at a partner") {
    partner.now = watch.now;
    std::string told_by_partner;
    const auto with_partner = [&](uint64_t work) {
      return [&, work] {
        idle();
        partner.book.take_from_partner("first", watch.book.for_partners(), partner.now);
        told_by_partner += partner.run(10s, other(work));
        watch.book.take_from_partner("second", partner.book.for_partners(), watch.now);
      };
    };
    CHECK(watch.run(2h, with_partner(1'000'000)).empty());
    CHECK(watch.run(59min, with_partner(0)).empty());
    CHECK(told_by_partner.empty());
    // The one that saw the last work tells of it, and the other does not repeat that.
    CHECK(watch.run(1h, with_partner(0)).empty());
    CHECK(told_by_partner == "gpus_idle n2");
  }
}

TEST_CASE("an idle job's alert follows its node to a partner, and ends once") {
  const Schema gpus = table("job_gpus", {"job$", "start_time", "busy_time+"});
  Watch first;
  Watch second;
  const SampleSpec idle{gpus, {"7", std::to_string(first.now / 1us), "0"}, {"7/a"}};
  // What both tell while the node reports to `hearer`, if to any.
  const auto run = [&](Nanos length, Watch* hearer) {
    std::string told;
    for (const Nanos end = first.now + length; first.now < end;) {
      if (hearer != nullptr) hearer->see(idle);
      told += first.run(10s, [] {});
      second.book.take_from_partner("first", first.book.for_partners(), second.now);
      told += second.run(10s, [] {});
      first.book.take_from_partner("second", second.book.for_partners(), first.now);
    }
    return told;
  };

  SECTION("it moves while the alert fires") {
    CHECK(run(2h, &first) == "gpus_idle n1");
    if (GENERATE(false, true)) first.rules = analysis::make_builtin_rules({});  // a restart
    CHECK(run(1h, &second).empty());
    CHECK(first.book.firing(first.now).empty());
    CHECK(run(12min, nullptr) == "gpus_idle_ended n1");
  }
  SECTION("it moves just before") {
    CHECK(run(55min, &first).empty());
    CHECK(run(1h, &second) == "gpus_idle n1");
  }
  SECTION("both have the alert when it dies") {
    CHECK(run(2h, &first) == "gpus_idle n1");
    CHECK(run(GENERATE(as<Nanos>(), 10s, 50s, 70s, 5min), &second).empty());
    CHECK(run(12min, nullptr) == "gpus_idle_ended n1");
  }
  SECTION("it dies together with the partner") {
    CHECK(run(2h, &first) == "gpus_idle n1");
    CHECK(run(GENERATE(as<Nanos>(), 1min, 1h), &second).empty());
    CHECK(first.run(90s, [] {}).empty());
    for (int round = 0; round < 44; ++round) {
      REQUIRE(first.book.firing(first.now).size() == 1);
      REQUIRE(first.run(10s, [] {}).empty());
    }
    CHECK(first.run(3min, [] {}) == "gpus_idle_ended n1");
    CHECK(first.book.firing(first.now).empty());
  }
  SECTION("the first was frozen meanwhile") {
    CHECK(run(2h, &first) == "gpus_idle n1");
    CHECK(run(GENERATE(as<Nanos>(), 0s, 1h), &second).empty());
    CHECK(second.run(20min, idle).empty());
    first.book.set_group_wait(0s);
    first.now = second.now;
    CHECK(run(1h, &second).empty());
  }
  SECTION("it ends while the two cannot talk") {
    CHECK(run(2h, &first) == "gpus_idle n1");
    CHECK(second.run(1min, idle).empty());
    CHECK(second.run(8min + 40s, {.schema = gpus}) == "gpus_idle_ended n1");
    CHECK(first.run(9min + 40s, [] {}).empty());
    first.book.set_group_wait(0s);
    CHECK(run(1h, nullptr).empty());
  }
}

TEST_CASE("a collector that has lost a job's idle nodes does not hold its partner back") {
  const Schema gpus = table("job_gpus", {"job$", "start_time", "busy_time+"});
  Watch watch;
  CHECK(watch.run(5min, {gpus, {"7", std::to_string(watch.now / 1us), "0"}, {"7/a"}}).empty());
  CHECK(watch.book.for_partners().size() == 1);
  CHECK(watch.run(1min, [] {}).empty());
  CHECK(watch.book.for_partners().empty());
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

TEST_CASE("the time in which a rule could see nothing is not held against its alert") {
  AlertBook book{10s};
  book.restore({{.node = "n1", .rule = "memory_errors"}}, 1h);
  const auto seen_before = [&](AlertBook::Fate fate, Nanos now) {
    Nanos found{};
    book.review(
        [&](const auto&, Nanos seen) {
          found = seen;
          return fate;
        },
        now);
    return found;
  };
  CHECK(seen_before(AlertBook::Fate::keep, 2h) == 1h);
  CHECK(seen_before(AlertBook::Fate::wait, 5h) == 1h);
  CHECK(seen_before(AlertBook::Fate::keep, 6h) == 5h);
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

TEST_CASE("turning alerts off ends those of a partner only if it is silent") {
  const auto [quiet_for, ends] = GENERATE(std::pair(10s, 0U), std::pair(120s, 1U));
  AlertBook book{10s};
  book.take_from_partner("partner", {{.node = "n1", .rule = "memory_errors"}}, 1h);
  const Nanos now = 1h + quiet_for;
  book.end_all(now);
  CHECK(book.take_notices(now, now, AlertBook::Hurry::ends).size() == ends);
  CHECK(book.firing(now).empty());
}

TEST_CASE("an alert that is handed over ends here, unless a partner has taken it") {
  const bool is_taken = GENERATE(false, true);
  const bool are_alerts_turned_off = GENERATE(false, true);
  CAPTURE(is_taken, are_alerts_turned_off);
  AlertBook book{10s};
  book.restore({{.node = "n1", .rule = "memory_errors"}}, 1h);
  const auto ends_at = [&](Nanos now) {
    book.review([](const auto&, Nanos) { return AlertBook::Fate::hand_over; }, now);
    if (is_taken) book.take_from_partner("partner", {{.node = "n1", .rule = "memory_errors"}}, now);
    return std::ranges::count_if(book.take_notices(now, now, AlertBook::Hurry::ends),
                                 &analysis::Notice::has_ended);
  };
  CHECK(ends_at(1h) == 0);
  CHECK(ends_at(1h + 4min) == 0);
  if (are_alerts_turned_off) book.end_all(1h + 4min);
  CHECK(ends_at(are_alerts_turned_off ? 1h + 4min : 1h + 5min) == (is_taken ? 0 : 1));
  CHECK(book.told().empty());
  CHECK(ends_at(2h) == 0);
}

TEST_CASE("an alert that is handed over waits a day for a partner whose rule has no verdict") {
  AlertBook book{10s};
  book.restore({{.node = "n1", .rule = "link_down"}}, 1h);
  const auto notices_at = [&](Nanos now) {
    book.take_from_partner("partner", {}, now);
    book.review([](const auto&, Nanos) { return AlertBook::Fate::hand_over; }, now);
    return book.take_notices(now, now, AlertBook::Hurry::ends);
  };
  for (Nanos now = 1h; now < 25h; now += 1min) REQUIRE(notices_at(now).empty());
  CHECK(book.for_partners().size() == 1);
  const auto notices = notices_at(25h);
  REQUIRE(notices.size() == 1);
  CHECK(notices[0].has_ended);
  CHECK(book.told().empty());
}

TEST_CASE("alerts that begin together are one notice, and a partner or a restart repeats none") {
  const Schema edac = table("edac", {"ue_count+"});
  Watch first;
  const auto all_with = [&](Watch& watch, const char* errors) {
    return [&watch, &edac, errors] {
      for (int node = 1; node <= 300; ++node)
        watch.see({.schema = edac,
                   .values = {errors},
                   .labels = {"mc0"},
                   .producer = "n" + std::to_string(node)});
    };
  };
  CHECK(first.run(30s, all_with(first, "1")) == "memory_errors n[1-300]");
  CHECK_THAT(first.message, has_text("n1: mc0: 1 uncorrected") && has_text("and 297 more"));
  CHECK(first.book.firing(first.now).size() == 1);

  Watch second;
  SECTION("a restart") {
    second.book.restore(first.book.told(), second.now);
  }
  SECTION("a partner") {
    second.book.take_from_partner("first", first.book.told(), second.now);
  }
  CHECK(second.run(30s, all_with(second, "1")).empty());
  REQUIRE(second.book.firing(second.now).size() == 1);
  CHECK(second.book.firing(second.now)[0].first().group_nodes == "n[1-300]");
  CHECK(second.run(30s, all_with(second, "0")) == "memory_errors_ended n[1-300]");
  second.book.take_from_partner("first", first.book.told(), second.now);
  CHECK(second.run(30s, all_with(second, "0")).empty());

  // The nodes fail back, to one that still had their alerts.
  first.book.take_from_partner("second", second.book.for_partners(), first.now);
  CHECK(first.run(30s, all_with(first, "0")).empty());
  second.book.take_from_partner("first", first.book.for_partners(), second.now);
  CHECK(second.book.for_partners().empty());
}

TEST_CASE("a condition that ends before its notice is due is still reported") {
  Watch watch({{.name = "hot", .schema = "s", .metric = "heat", .threshold = "5"}});
  const Schema sensor = table("s", {"heat"});
  CHECK(watch.run(10s, {sensor, {"9"}, {"x"}}).empty());
  CHECK(watch.run(1min, {sensor, {"0"}, {"x"}}) == "hot n1, hot_ended n1");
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
}  // namespace tessera::test
