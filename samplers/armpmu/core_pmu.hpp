// The PMU of each type of core, and the events that it implements.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "samplers/common/perf/pmu.hpp"

namespace tessera::samplers::arm {

constexpr uint64_t cpu_cycles = 0x11;

struct ChosenEvent {
  std::string metric;
  uint64_t number;
};

/// Whether the PMU lists this event if it implements it. Any other event number can be opened too,
/// and always reads 0 if it is not implemented.
constexpr bool is_common_event(uint64_t number) {
  return number < 0x40 || (number >= 0x4000 && number < 0x4040);
}

class CorePmu {
 public:
  /// Returns one PMU for each type of core. Throws Unavailable if there is none.
  static std::vector<CorePmu> find_all(Context context);

  const perf::Pmu& sysfs() const { return pmu_; }
  /// The common events that it implements, by number.
  const std::map<uint64_t, std::string>& events() const { return events_; }
  bool may_count(uint64_t number) const {
    return !is_common_event(number) || events_.contains(number);
  }
  perf_event_attr attr(uint64_t number) const {
    return perf::EventCode{pmu_.type(), number}.attr();
  }

  /// PMCR.N: the counters besides the cycle counter. Throws Unavailable without the privilege.
  size_t count_event_counters(Context context) const;

 private:
  explicit CorePmu(perf::Pmu pmu);

  perf::Pmu pmu_;
  std::map<uint64_t, std::string> events_;
};

/// The option `events`, checked against the PMUs. Throws BadOption for one that none implements.
std::vector<ChosenEvent> choose_events(Context context, const std::vector<CorePmu>& pmus);

}  // namespace tessera::samplers::arm
