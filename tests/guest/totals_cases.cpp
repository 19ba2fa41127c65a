// Per-CPU totals under a real kernel's hotplug, and when the counters are released and shared.
#include "tests/guest/driver.hpp"

namespace tessera::test {
namespace {

constexpr uint64_t iterations = 1'000'000;

void set_cpu1_online(bool online) {
  write_setting("/sys/devices/system/cpu/cpu1/online", online ? "1" : "0");
}

void work_on_cpu1() {
  move_to_cpu(1);
  spin(iterations);
  move_to_cpu(0);
}

/// Watches the totals of CPU 1.
class TotalsWatch {
 public:
  TotalsWatch(const std::string& plugin, const std::vector<std::string>& metrics)
      : rig_(plugin, "/"), plugin_(plugin), metrics_(metrics) {
    work_on_cpu1();
    require_rise(1);
  }

  SamplerInstance& instance() { return rig_.instance(); }
  Reading sample() { return rig_.sample_all().at(plugin_); }

  /// Every total must be there, and at least so much above the last one seen.
  Reading require_rise(uint64_t least) {
    Reading reading = sample();
    for (const std::string& metric : metrics_) {
      require(reading("cpu1", metric) != absent, metric + " is absent");
      const uint64_t total = reading("cpu1", metric).u64();
      const uint64_t last = std::exchange(last_[metric], total);
      require(total >= last + least,
              metric + " went from " + std::to_string(last) + " to " + std::to_string(total));
    }
    return reading;
  }

  Reading require_work_counted() {
    work_on_cpu1();
    return require_rise(2 * iterations);
  }

 private:
  SamplerRig rig_;
  std::string plugin_;
  std::vector<std::string> metrics_;
  std::map<std::string, uint64_t> last_;
};

void survive_absence(TotalsWatch watch) {
  set_cpu1_online(false);
  watch.sample();
  require_equal(watch.sample()("cpu1", "cycles"), absent);
  require_unmet([&] { watch.require_rise(1); });
  set_cpu1_online(true);
  watch.sample();
  watch.require_work_counted();
  const Reading reading = watch.require_work_counted();
  require_equal(reading("cpu1", "gaps"), 1);
  require_equal(reading("cpu0", "gaps"), 0);
}

void survive_unseen_absence(TotalsWatch watch) {
  set_cpu1_online(false);
  set_cpu1_online(true);
  watch.require_rise(0);
  require_equal(watch.require_work_counted()("cpu1", "gaps"), 1);
}

void keep_totals_over_pause(TotalsWatch watch) {
  const Reading before = watch.require_work_counted();
  watch.instance().pause();
  for (int i = 0; i < 20; ++i) work_on_cpu1();
  watch.instance().resume();
  const Reading after = watch.require_work_counted();
  require_equal(after("cpu1", "gaps"), 1);
  require(after("cpu1", "coverage").f64() < 0.5, "the pause passed for counted time");
  require(after("cpu1", "cycles").u64() - before("cpu1", "cycles").u64() < 20 * iterations,
          "it went on counting while paused");
}

/// With every counter taken, a job's own event opens without an error and never runs.
void yield_to_job() {
  SamplerRig rig("monotonic", "/", {"pinned=true"});
  std::vector<Fd> rivals;
  const perf_event_attr cycles{.type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_CPU_CYCLES};
  const auto counts = [](const Fd& event) {
    uint64_t count = 0;
    spin(iterations);
    return read(event.get(), &count, sizeof count) == sizeof count && count > 0;
  };
  perf_event_attr pinned = cycles;
  pinned.pinned = 1;
  do {
    rivals.push_back(open_on_cpu0(pinned));
  } while (counts(rivals.back()) && rivals.size() < 40);
  require(!counts(open_on_cpu0(cycles)), "a counter was still free");
  rig.instance().pause();
  require(counts(open_on_cpu0(cycles)), "the pause freed no counter");
}

void find_busy_command() {
  SamplerRig rig("monotonic", "/", {"microstackshots=true"});
  rig.sample_all();
  spin(50 * iterations);
  const auto sets = rig.sample_all();
  require(sets.at("monotonic/microstackshots")("cpu0", "user").u64() >= 5, "too few user samples");
  const Reading& commands = sets.at("monotonic/commands");
  bool found = false;
  for (const std::string& rank : commands.labels()) {
    found |= commands(rank, "command") == "guest_driver" && commands(rank, "user").u64() >= 5;
  }
  require(found, "the busy command is not listed");
  require(sets.at("monotonic")("cpu0", "pmis").u64() >= 5, "too few PMU interrupts");
}

}  // namespace

void run_totals_cases(const std::string& plugin, const std::vector<std::string>& metrics) {
  run_case(plugin + ": totals keep rising after a CPU goes offline and returns",
           [&] { survive_absence({plugin, metrics}); });
  run_case(plugin + ": and when it does both between two samples",
           [&] { survive_unseen_absence({plugin, metrics}); });
  run_case(plugin + ": pause and resume keep the totals",
           [&] { keep_totals_over_pause({plugin, metrics}); });
  run_case(plugin + ": a steady sample allocates nothing and opens no file", [&] {
    const CallCounts cost = SamplerRig(plugin, "/").steady_cost(5);
    require_equal(cost.allocations, 0);
    require_equal(cost.opens, 0);
  });
  run_case(plugin + ": an ordinary user is told the remedy", [&] {
    as_ordinary_user([&] { require_refusal(plugin, 1, "permission denied; run as root"); });
  });
}

void run_monotonic_cases() {
  run_totals_cases("monotonic", {"cycles", "instructions"});
  run_case("monotonic: a pause gives a job the counters", yield_to_job);
  run_case("monotonic: microstackshots find the busy command", find_busy_command);
}

}  // namespace tessera::test
