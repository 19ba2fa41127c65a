#pragma once

#include <optional>
#include <string>
#include <vector>

#include "samplers/common/cpu_list.hpp"
#include "samplers/common/perf/cpu_totals.hpp"

namespace tessera::samplers::perf {

/// One group of events on each CPU, as CPUs come and go. A CPU that has been seen keeps its place.
class NodeTotals {
 public:
  struct Plan {
    std::vector<perf_event_attr> events;
    std::vector<std::string> names;        ///< Of the events, for messages.
    std::optional<std::string> cpus_file;  ///< The PMU's own list of CPUs, if it has one.
    std::optional<std::vector<int>> only;  ///< The CPUs that the user chose, in rising order.
  };

  /// Starts counting, and throws the cause if no CPU can count. `online` must outlive this, and its
  /// owner refreshes it before each call. A CPU that refuses is logged, and tried again.
  NodeTotals(Context context, const CpuListFile& online, Plan plan);

  /// Ends an interval on each CPU. Returns whether CPUs were added, and allocates only then.
  bool update();

  /// Frees the counters until resume().
  void pause();
  void resume();

  /// In rising order of CPU number.
  const std::vector<CpuTotals>& cpus() const { return cpus_; }
  const CpuTotals* find(int cpu) const;
  std::vector<std::string> labels() const;

 private:
  bool wants(int cpu) const;
  bool add_new_cpus();
  std::string describe(const CpuTotals& cpu) const;

  Context context_;
  const CpuListFile* online_;
  Plan plan_;
  std::optional<CpuListFile> pmu_cpus_;
  std::vector<CpuTotals> cpus_;
  bool paused_ = false;
  bool warned_ = false;
};

}  // namespace tessera::samplers::perf
