#include "samplers/powerpmu/prober.hpp"

#include <sched.h>
#include <sys/ioctl.h>

#include "samplers/common/perf/pmu.hpp"

namespace tessera::samplers::power {
namespace {

/// A period of 1000 gets throttled.
constexpr uint64_t period = 100'000;
/// One burst of work normally gives a sample. The further ones allow for a crowded PMU.
constexpr int most_bursts = 50;
/// Another program's event that ends just before the sample can leave its bits behind with no other
/// trace, so a failure is tried again.
constexpr int attempts_before_failing = 3;
constexpr RawEvent any_event{0x1001e};

uint64_t step(uint64_t value) {
  return value * 3 + 1;
}

/// Runs at least one period of cycles and of instructions, with branches for every filter.
void work_a_burst() {
  uint64_t (*volatile const indirect)(uint64_t) = step;
  uint64_t value = 0;
  for (uint64_t i = 0; i < period / 4; ++i) value = indirect(value);
}

perf_event_attr user_mode_attr(uint32_t type, RawEvent event) {
  perf_event_attr attr = perf::EventCode{type, event.config, event.config1}.attr();
  attr.disabled = 1;
  attr.exclude_kernel = 1;
  attr.exclude_hv = 1;
  return attr;
}

/// Keeps the thread on the CPU that it is on.
class CpuPin {
 public:
  CpuPin() {
    Mask here = {};
    CPU_SET_S(sched_getcpu(), sizeof here, here);
    if (sched_getaffinity(0, sizeof allowed_, allowed_) != 0 ||
        sched_setaffinity(0, sizeof here, here) != 0) {
      throw_errno("cannot keep the probe on one CPU");
    }
  }
  CpuPin(const CpuPin&) = delete;
  CpuPin& operator=(const CpuPin&) = delete;
  ~CpuPin() { sched_setaffinity(0, sizeof allowed_, allowed_); }

 private:
  using Mask = cpu_set_t[8];  // for 8,192 CPUs
  Mask allowed_ = {};
};

}  // namespace

Prober::Prober(Context context, Platform platform, std::vector<Check> checks)
    : context_(context),
      platform_(std::move(platform)),
      thread_(current_thread()),
      ring_owner_(open_ring_owner()),
      ring_(ring_owner_, 16 << 10) {
  for (Check& check : checks) {
    Probe probe{std::move(check)};
    const Method method = probe.check.method;
    if (probe.check.why_not_applicable != nullptr) {
      probe.fixed_result = {Verdict::not_applicable, probe.check.why_not_applicable};
    } else if (method == Method::software_branches || method == Method::software_registers) {
      probe.fixed_result = try_software_event(method);
    }
    probes_.push_back(std::move(probe));
  }
}

Finding Prober::run(size_t check) {
  Probe& probe = probes_.at(check);
  if (probe.fixed_result) return *probe.fixed_result;
  return probe.check.opens_branch_stack() ? run_with_branches(probe) : measure_until_sure(probe);
}

Finding Prober::run_with_branches(Probe& probe) {
  const CpuPin pin;
  if (would_replace_filter(probe.check, measure_until_sure(survey_), platform_)) {
    return {Verdict::inconclusive, "other events may use the branch filter"};
  }
  if (probe.check.method == Method::filter_map)
    return probe.fixed_result.emplace(try_branch_filters());
  return measure_until_sure(probe);
}

Finding Prober::measure_until_sure(Probe& probe) {
  for (int attempt = 1;; ++attempt) {
    const Finding finding = measure(probe);
    // An event that the kernel has moved to another counter stays there until it is reopened.
    if (finding.shared || finding.verdict != Verdict::pass) probe.group.close();
    if (finding.verdict != Verdict::fail || attempt == attempts_before_failing) return finding;
  }
}

/// PERF_SAMPLE_IP is left out, since with it the driver drops samples whose address it doubts.
perf_event_attr Prober::sampling_attr(RawEvent event, uint64_t branch_filter) const {
  perf_event_attr attr = user_mode_attr(PERF_TYPE_RAW, event);
  attr.sample_period = period;
  attr.sample_type = PERF_SAMPLE_REGS_INTR;
  attr.sample_regs_intr = register_mask(platform_.isa_3_1);
  if (branch_filter != 0) attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
  attr.branch_sample_type = branch_filter;
  return attr;
}

perf::Event Prober::open_ring_owner() const {
  perf::Event event(sampling_attr(any_event, 0), perf::Target::this_thread());
  if (event.error() == EINVAL || event.error() == EOPNOTSUPP) {
    throw Unavailable("the kernel's PMU driver cannot sample the MMCRs; use Linux 5.9 or later");
  }
  if (!event) perf::throw_open_failure(context_, "a sampling event", event.error());
  return event;
}

/// Distinguishes the driver's refusal, which is a result, from an error that kept it from being
/// asked.
bool Prober::was_accepted(int error) const {
  if (error == EINVAL || error == EOPNOTSUPP || error == ENOENT) return false;
  if (error != 0) perf::throw_open_failure(context_, "a sampling event", error);
  return true;
}

bool Prober::can_open(const perf_event_attr& attr) const {
  return was_accepted(perf::Event(attr, perf::Target::this_thread()).error());
}

Finding Prober::try_branch_filters() const {
  const uint64_t valid = valid_branch_filters(platform_);
  Comparison filters{.subject = "filters", .raw = 0, .mask = 0, .expected = valid};
  bool took_a_pair = false;
  for (uint64_t filter = PERF_SAMPLE_BRANCH_ANY; filter <= PERF_SAMPLE_BRANCH_CALL; filter <<= 1) {
    filters.mask |= filter;
    if (can_open(sampling_attr(any_event, filter))) filters.raw |= filter;
    for (uint64_t other = PERF_SAMPLE_BRANCH_ANY; other < filter; other <<= 1) {
      const uint64_t pair = filter | other;
      if ((pair & valid) == pair && can_open(sampling_attr(any_event, pair))) took_a_pair = true;
    }
  }
  if (filters.raw != valid) return {Verdict::fail, "wrong set of filters accepted", filters};
  if (took_a_pair && must_refuse_filter_pairs(platform_)) {
    return {Verdict::fail, "two filters accepted at once", filters};
  }
  return {Verdict::pass, nullptr, filters};
}

Finding Prober::try_software_event(Method method) const {
  const bool branches = method == Method::software_branches;
  perf_event_attr attr =
      sampling_attr({PERF_COUNT_SW_CPU_CLOCK}, branches ? PERF_SAMPLE_BRANCH_ANY : 0);
  attr.type = PERF_TYPE_SOFTWARE;
  if (branches) {
    attr.sample_type = PERF_SAMPLE_BRANCH_STACK;
    attr.sample_regs_intr = 0;
  }
  if (can_open(attr)) return {Verdict::fail, "accepted on a software event"};
  return {Verdict::pass};
}

bool Prober::open(Probe& probe) {
  perf::Group& group = probe.group;
  if (!group.empty()) return true;
  int error = 0;
  for (const RawEvent event : probe.check.events) {
    error = group.add(group.empty() ? sampling_attr(event, probe.check.branch_filter)
                                    : user_mode_attr(PERF_TYPE_RAW, event));
    if (error != 0) break;
  }
  if (error != 0) {
    group.close();
    return was_accepted(error);
  }
  if (ioctl(group.leader().fd(), PERF_EVENT_IOC_SET_OUTPUT, long{ring_owner_.fd()}) != 0) {
    group.close();
    throw_errno("cannot attach a sampling event to its ring buffer");
  }
  return true;
}

Finding Prober::measure(Probe& probe) {
  if (!open(probe)) return {Verdict::fail, "the driver refuses the event"};
  const perf::Event& leader = probe.group.leader();
  const perf::GroupReading before = probe.group.read();

  bool sampled = false;
  std::optional<Snapshot> snapshot;
  for (int burst = 0; burst < most_bursts && !sampled; ++burst) {
    if (!leader.enable()) throw_errno("cannot enable a sampling event");
    work_a_burst();
    if (!leader.disable()) throw_errno("cannot disable a sampling event");
    ring_.drain([&](perf::Record record) {
      if (record.type() != PERF_RECORD_SAMPLE || std::exchange(sampled, true)) return;
      snapshot = parse(record, probe.check.branch_filter != 0);
    });
  }
  if (snapshot) return judge(probe.check, *snapshot);
  if (sampled) return {Verdict::fail, "the sample lacks the registers"};

  const perf::GroupReading after = probe.group.read();
  if (!before.ok() || !after.ok()) throw std::runtime_error("cannot read a sampling event");
  // The PMU is blamed only if the event had its counter for nine tenths of the time.
  const uint64_t enabled = after.enabled_ns - before.enabled_ns;
  if (after.running_ns - before.running_ns <= enabled - enabled / 10) {
    return {Verdict::inconclusive, "other events hold the counters"};
  }
  return {Verdict::fail, "no sample arrived"};
}

std::optional<Snapshot> Prober::parse(perf::Record record, bool has_branches) const {
  Snapshot snapshot;
  if (has_branches) {
    snapshot.branches = record.take();
    snapshot.mispredicted = 0;
    for (uint64_t i = 0; i < snapshot.branches.value_or(0); ++i) {
      const auto entry = record.take<perf_branch_entry>();
      if (!entry) return std::nullopt;
      *snapshot.mispredicted += entry->mispred;
    }
  }
  if (record.take() != uint64_t{PERF_SAMPLE_REGS_ABI_64}) return std::nullopt;
  // The sample holds only the registers in the mask, so their positions differ from their numbers.
  for (size_t number = 0; number < snapshot.registers.by_number.size(); ++number) {
    if ((register_mask(platform_.isa_3_1) >> number & 1) == 0) continue;
    const auto value = record.take();
    if (!value) return std::nullopt;
    snapshot.registers.by_number[number] = *value;
  }
  return snapshot;
}

}  // namespace tessera::samplers::power
