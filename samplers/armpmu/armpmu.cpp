#include <tessera/sampler.hpp>

#include "samplers/armpmu/core_pmu.hpp"
#include "samplers/armpmu/direct_probe.hpp"
#include "samplers/common/perf/node_totals.hpp"

namespace tessera::samplers::arm {
namespace {

/// The chosen events follow `cycles`.
enum class CpuRow : uint8_t { pmu, coverage, time_enabled, time_running, gaps, cycles };
enum class PmuRow : uint8_t {
  cpus_online,
  implementer,
  part,
  event_counters,
  common_events,
  direct_read,
  direct_read_works,
  direct_read_cost,
  syscall_read_cost,
};

constexpr const char* default_event = "inst_retired";

Schema cpu_schema(const std::vector<std::string>& events) {
  Schema schema{"armpmu",
                {},
                "cpu",
                {text("pmu", 32, "The PMU of this core's type; add up counts only within one"),
                 gauge("coverage", "ratio", "Share of the last interval counted", Type::f64),
                 counter("time_enabled", "nanoseconds", "Time for which counters were asked for"),
                 counter("time_running", "nanoseconds", "Time for which they counted"),
                 counter("gaps", "events", "Times counting stopped, as by hotplug or a pause"),
                 counter("cycles", "cycles", "Cycles counted, not scaled up for coverage")}};
  for (const std::string& event : events) {
    schema.row_metrics.push_back(counter(event, "events", "Counted in the same periods as cycles"));
  }
  return schema;
}

Schema pmu_schema() {
  return {"armpmu_pmus",
          {},
          "pmu",
          {gauge("cpus_online", "cpus", "CPUs of this type that are online"),
           constant("implementer", "", "The core's maker, from MIDR_EL1"),
           constant("part", "", "The core's part number, from MIDR_EL1"),
           constant("event_counters", "counters", "Counters besides the cycle counter"),
           constant("common_events", "events", "Architectural events that it implements"),
           text("direct_read", 16, "works, off, unsupported, denied, trapped, wrong or untested",
                Kind::gauge),
           gauge("direct_read_works", "", "1 if a job can read its counters without a system call"),
           gauge("direct_read_cost", "nanoseconds", "Time for one direct reading", Type::f64),
           gauge("syscall_read_cost", "nanoseconds", "Time for one read(2)", Type::f64)}};
}

/// The cores of one type: their counters, and what is known of their PMU.
class CoreType {
 public:
  CoreType(Context context, CorePmu pmu, const std::vector<ChosenEvent>& events)
      : context_(context),
        pmu_(std::move(pmu)),
        cpus_(pmu_.sysfs().path() + "/cpus"),
        event_counters_(pmu_.count_event_counters(context)) {
    add_event("cycles", cpu_cycles, 0);
    for (size_t i = 0; i < events.size(); ++i) {
      if (pmu_.may_count(events[i].number)) {
        add_event(events[i].metric, events[i].number, i + 1);
      } else {
        context.warn(name() + " does not implement " + events[i].metric + ", so its CPUs lack it");
      }
    }
    if (members_.size() - 1 > event_counters_) {
      throw BadOption("events: " + name() + " has " + std::to_string(event_counters_) +
                      " counters, too few for " + std::to_string(members_.size() - 1) +
                      " events; put the rest into a second instance");
    }
    plan_.events[0].pinned = context.flag("pinned");
    plan_.cpus_file = cpus_.path();
  }

  const std::string& name() const { return pmu_.sysfs().name(); }
  perf::NodeTotals* totals() { return totals_ ? &*totals_ : nullptr; }

  /// Starts counting once one of its CPUs is online.
  void follow(const CpuListFile& online) {
    cpus_.refresh();
    online_.clear();
    std::copy_if(cpus_.cpus().begin(), cpus_.cpus().end(), std::back_inserter(online_),
                 [&](int cpu) { return online.contains(cpu); });
    if (totals_ || online_.empty()) return;
    totals_.emplace(context_, online, plan_);
    KernelFile midr(context_.path("/sys/devices/system/cpu/" + cpu_label(online_[0]) +
                                  "/regs/identification/midr_el1"));
    midr_ = perf::parse_value(trimmed(midr.try_read().value_or("")));
  }

  void update() {
    if (!totals_) return;
    totals_->update();
    for (const perf::CpuTotals& cpu : totals_->cpus()) {
      for (size_t i = 0; i < members_.size(); ++i) members_[i].proven |= cpu.total(i) > 0U;
    }
  }

  /// Probes only when the setting has changed, or some time after a probe that gave no answer.
  void watch_direct_read(std::optional<int> user_access) {
    const auto now = std::chrono::steady_clock::now();
    const bool settled = direct_ && (direct_->state != DirectRead::untested || now < next_probe_);
    if (settled && user_access == probed_setting_) return;
    direct_ = probe_direct_read(pmu_.sysfs().type(), online_);
    if (direct_->state == DirectRead::denied && user_access.value_or(0) == 0) {
      direct_->state = user_access ? DirectRead::off : DirectRead::unsupported;
    }
    probed_setting_ = user_access;
    next_probe_ = now + std::chrono::minutes(10);
  }

  void publish_cpu(int number, const Values& row) const {
    const perf::CpuTotals& cpu = *totals_->find(number);
    row.put(CpuRow::pmu, name());
    row.put(CpuRow::coverage, cpu.coverage());
    row.put(CpuRow::time_enabled, cpu.enabled_ns());
    row.put(CpuRow::time_running, cpu.running_ns());
    row.put(CpuRow::gaps, cpu.gaps());
    for (size_t i = 0; i < members_.size(); ++i) {
      if (members_[i].proven) row.put(members_[i].metric, cpu.total(i));
    }
  }

  void publish_pmu(const Values& row) const {
    row.put(PmuRow::cpus_online, online_.size());
    if (midr_) {
      row.put(PmuRow::implementer, *midr_ >> 24 & 0xff);
      row.put(PmuRow::part, *midr_ >> 4 & 0xfff);
    }
    row.put(PmuRow::event_counters, event_counters_);
    row.put(PmuRow::common_events, pmu_.events().size());
    if (!direct_) return;
    row.put(PmuRow::direct_read, name_of(direct_->state));
    if (direct_->state == DirectRead::untested) return;
    row.put(PmuRow::direct_read_works, direct_->state == DirectRead::works);
    row.put(PmuRow::direct_read_cost, direct_->direct_ns);
    row.put(PmuRow::syscall_read_cost, direct_->syscall_ns);
  }

 private:
  struct Member {
    size_t metric;
    /// Whether the event is known to exist. A vendor's event is known only once it has counted
    /// something.
    bool proven;
  };

  void add_event(const std::string& event, uint64_t number, size_t place) {
    const std::string mode = context_.text("mode");
    perf_event_attr attr = pmu_.attr(number);
    attr.exclude_user = mode == "kernel";
    attr.exclude_kernel = mode == "user";
    attr.exclude_hv = mode == "user";
    plan_.events.push_back(attr);
    plan_.names.push_back(event + " of " + name());
    members_.push_back({static_cast<size_t>(CpuRow::cycles) + place, is_common_event(number)});
  }

  Context context_;
  CorePmu pmu_;
  CpuListFile cpus_;
  std::vector<int> online_;
  size_t event_counters_;
  std::optional<uint64_t> midr_;

  perf::NodeTotals::Plan plan_;
  std::vector<Member> members_;  ///< Parallel to plan_.events.
  std::optional<perf::NodeTotals> totals_;

  std::optional<DirectReport> direct_;
  std::optional<int> probed_setting_;
  std::chrono::steady_clock::time_point next_probe_;
};

class ArmPmu {
 public:
  static PluginInfo info() {
    return {
        .name = "armpmu",
        .summary =
            "Each CPU's cycles and chosen events on Arm PMUv3, and the state of direct reads",
        .options = {{"events", OptionType::list,
                     "Events to count besides cycles, by name or number", default_event},
                    {"mode", OptionType::text, "Whose work to count", "all", "all|user|kernel"},
                    {"pinned", OptionType::boolean,
                     "Keep the counters even when a job's own events need them", "false"},
                    {"direct_read", OptionType::boolean,
                     "Try, in a child process, whether jobs can read counters directly", "true"}},
        .schemas = {cpu_schema({default_event}), pmu_schema()}};
  }

  explicit ArmPmu(Context context)
      : online_(context.path(online_cpus_file)), cpu_set_(context), pmu_set_(context, "pmus") {
    std::vector<CorePmu> pmus = CorePmu::find_all(context);
    const std::vector<ChosenEvent> events = choose_events(context, pmus);
    for (const ChosenEvent& event : events) event_metrics_.push_back(event.metric);
    std::vector<std::string> names;
    names.reserve(pmus.size());
    for (const CorePmu& pmu : pmus)
      names.push_back(types_.emplace_back(context, pmu, events).name());
    if (context.flag("direct_read")) {
      user_access_.emplace(context.path("/proc/sys/kernel/perf_user_access"));
    }
    follow_cpus();
    pmu_set_.declare(pmu_schema(), std::move(names));
  }

  void sample() {
    follow_cpus();
    size_t cpus = 0;
    for (CoreType& type : types_) {
      type.update();
      if (const auto* totals = type.totals()) cpus += totals->cpus().size();
    }
    if (!cpu_set_.declared() || cpus != declared_cpus_) declare_cpus(cpus);
    size_t row = 0;
    for (const auto& [cpu, type] : type_of_cpu_) type->publish_cpu(cpu, cpu_set_.row(row++));

    const std::optional<int> user_access = read_user_access();
    for (size_t i = 0; i < types_.size(); ++i) {
      if (user_access_) types_[i].watch_direct_read(user_access);
      types_[i].publish_pmu(pmu_set_.row(i));
    }
  }

  void pause() {
    for (CoreType& type : types_) {
      if (auto* totals = type.totals()) totals->pause();
    }
  }

  void resume() {
    follow_cpus();
    for (CoreType& type : types_) {
      if (auto* totals = type.totals()) totals->resume();
    }
  }

 private:
  void follow_cpus() {
    online_.refresh();
    for (CoreType& type : types_) type.follow(online_);
  }

  void declare_cpus(size_t count) {
    for (CoreType& type : types_) {
      if (type.totals() == nullptr) continue;
      for (const perf::CpuTotals& cpu : type.totals()->cpus()) type_of_cpu_[cpu.cpu()] = &type;
    }
    std::vector<std::string> labels;
    labels.reserve(type_of_cpu_.size());
    for (const auto& [cpu, type] : type_of_cpu_) labels.push_back(cpu_label(cpu));
    cpu_set_.declare(cpu_schema(event_metrics_), std::move(labels));
    declared_cpus_ = count;
  }

  /// A kernel that lacks the setting will not gain it, so the file is not looked for again.
  std::optional<int> read_user_access() {
    if (!user_access_ || user_access_->error() == ENOENT) return std::nullopt;
    return to_number<int>(trimmed(user_access_->try_read().value_or("")));
  }

  CpuListFile online_;
  std::optional<KernelFile> user_access_;  ///< None if direct reads are not to be tried.
  std::vector<std::string> event_metrics_;
  std::vector<CoreType> types_;
  std::map<int, const CoreType*> type_of_cpu_;
  size_t declared_cpus_ = 0;
  Set cpu_set_;
  Set pmu_set_;
};

}  // namespace
}  // namespace tessera::samplers::arm

TESSERA_SAMPLER(tessera::samplers::arm::ArmPmu)
