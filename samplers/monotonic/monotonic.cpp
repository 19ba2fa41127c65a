#include <tessera/sampler.hpp>

#include "samplers/common/perf/node_totals.hpp"
#include "samplers/common/perf/pmu.hpp"
#include "samplers/monotonic/microstackshots.hpp"
#include "samplers/monotonic/pmu_interrupts.hpp"
#include "samplers/monotonic/suspend_clock.hpp"

namespace tessera::samplers {
namespace {

enum class Node : uint8_t { cpus_online, cpus_counting, gaps, retrogrades, pauses, suspended_time };
enum class Row : uint8_t {
  cycles,
  instructions,
  ipc,
  coverage,
  time_enabled,
  time_running,
  online,
  gaps,
  retrogrades,
  pmis
};

/// The events' places in each CPU's group.
constexpr size_t cycles_event = 0;
constexpr size_t instructions_event = 1;

Schema schema() {
  return {
      "monotonic",
      {gauge("cpus_online", "cpus", "CPUs online"),
       gauge("cpus_counting", "cpus", "CPUs that counted in the last interval"),
       counter("all_gaps", "events", "Gaps on all CPUs"),
       counter("all_retrogrades", "events", "Retrograde readings on all CPUs"),
       counter("pauses", "events", "Times the counters were released on request"),
       counter("suspended_time", "nanoseconds", "Time for which the machine was suspended")},
      "cpu",
      {counter("cycles", "cycles", "Cycles counted, not scaled up for coverage"),
       counter("instructions", "instructions", "Instructions counted, over the same periods"),
       gauge("ipc", "ratio", "Instructions per cycle in the last interval", Type::f64),
       gauge("coverage", "ratio", "Share of the last interval that was counted", Type::f64),
       counter("time_enabled", "nanoseconds", "Time for which counters were asked for"),
       counter("time_running", "nanoseconds", "Time for which they counted"),
       gauge("online", "", "1 if the CPU is online, else 0"),
       counter("gaps", "events", "Times counting stopped: hotplug, suspend, pause or no counter"),
       counter("retrogrades", "events", "Readings below the one before, which added nothing"),
       counter("pmis", "events", "PMU interrupts since boot, for all users of the PMU")}};
}

perf::NodeTotals::Plan counting_plan(bool pinned) {
  perf::NodeTotals::Plan plan{
      {perf::EventCode{PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES}.attr(),
       perf::EventCode{PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS}.attr()},
      {"hardware cycles", "hardware instructions"}};
  plan.events[0].pinned = pinned;
  return plan;
}

CpuListFile read_online_cpus(Context context) {
  CpuListFile online(context.path(online_cpus_file));
  online.refresh();
  return online;
}

std::optional<double> ipc_of(const perf::CpuTotals& cpu) {
  const auto cycles = cpu.increase(cycles_event);
  const auto instructions = cpu.increase(instructions_event);
  if (!cycles || !instructions || *cycles == 0) return std::nullopt;
  return static_cast<double>(*instructions) / static_cast<double>(*cycles);
}

class Monotonic {
 public:
  static PluginInfo info() {
    std::vector<Option> options = {
        {"pinned", OptionType::boolean, "Keep the counters even when a job's own events need them",
         "false"},
        {"interrupts", OptionType::boolean, "Read PMU interrupts from /proc/interrupts", "true"}};
    for (Option& option : Microstackshots::options()) options.push_back(std::move(option));
    return {
        .name = "monotonic",
        .summary = "Each CPU's cycles and instructions, as totals that never go backwards",
        .options = std::move(options),
        .schemas = {schema(), Microstackshots::cpu_schema(), Microstackshots::command_schema()}};
  }

  explicit Monotonic(Context context)
      : online_(read_online_cpus(context)),
        totals_(context, online_, counting_plan(context.flag("pinned"))),
        set_(context) {
    if (context.flag("interrupts")) interrupts_.emplace(context);
    if (context.flag("microstackshots")) microstackshots_.emplace(context, online_);
  }

  void sample() {
    online_.refresh();
    totals_.update();
    if (interrupts_) interrupts_->update();
    publish();
    if (microstackshots_) microstackshots_->sample();
  }

  void pause() {
    if (std::exchange(paused_, true)) return;
    ++pauses_;
    totals_.pause();
    if (microstackshots_) microstackshots_->pause();
  }

  void resume() {
    online_.refresh();
    paused_ = false;
    totals_.resume();
    if (microstackshots_) microstackshots_->resume();
  }

 private:
  void publish() {
    const std::vector<perf::CpuTotals>& cpus = totals_.cpus();
    if (set_.labels().size() != cpus.size()) set_.declare(schema(), totals_.labels());
    uint64_t counting = 0;
    uint64_t gaps = 0;
    uint64_t retrogrades = 0;
    for (size_t i = 0; i < cpus.size(); ++i) {
      publish_cpu(set_.row(i), cpus[i]);
      counting += cpus[i].coverage() > 0 ? 1 : 0;
      gaps += cpus[i].gaps();
      retrogrades += cpus[i].retrogrades();
    }
    set_.put(Node::cpus_online, online_.cpus().size());
    set_.put(Node::cpus_counting, counting);
    set_.put(Node::gaps, gaps);
    set_.put(Node::retrogrades, retrogrades);
    set_.put(Node::pauses, pauses_);
    set_.put(Node::suspended_time, suspended_.total_ns());
  }

  void publish_cpu(const Values& row, const perf::CpuTotals& cpu) const {
    row.put(Row::cycles, cpu.total(cycles_event));
    row.put(Row::instructions, cpu.total(instructions_event));
    row.put(Row::ipc, ipc_of(cpu));
    row.put(Row::coverage, cpu.coverage());
    row.put(Row::time_enabled, cpu.enabled_ns());
    row.put(Row::time_running, cpu.running_ns());
    row.put(Row::online, online_.contains(cpu.cpu()) ? 1 : 0);
    row.put(Row::gaps, cpu.gaps());
    row.put(Row::retrogrades, cpu.retrogrades());
    if (interrupts_) row.put(Row::pmis, interrupts_->total(cpu.cpu()));
  }

  CpuListFile online_;
  perf::NodeTotals totals_;
  std::optional<PmuInterrupts> interrupts_;
  std::optional<Microstackshots> microstackshots_;
  SuspendClock suspended_;
  bool paused_ = false;
  uint64_t pauses_ = 0;
  Set set_;
};

}  // namespace
}  // namespace tessera::samplers

TESSERA_SAMPLER(tessera::samplers::Monotonic)
