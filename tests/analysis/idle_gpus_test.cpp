// The rule gpus_idle, on one collector and on two.
#include "tests/analysis/alert_watch.hpp"

namespace tessera::test::alert_rules {
namespace {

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

}  // namespace
}  // namespace tessera::test::alert_rules
