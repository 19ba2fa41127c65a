#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <vector>

#include "samplers/common/perf/ring.hpp"
#include "samplers/powerpmu/checks.hpp"

namespace tessera::samplers::power {

/// glibc has no gettid() before 2.30.
inline pid_t current_thread() {
  return static_cast<pid_t>(syscall(SYS_gettid));
}

/// Carries out checks on the thread that made it. Its events are disabled between runs, and so
/// hold no counter.
class Prober {
 public:
  /// Throws Unavailable without the privilege, or if the driver cannot sample the registers.
  Prober(Context context, Platform platform, std::vector<Check> checks);

  pid_t thread() const { return thread_; }

  /// Does not allocate. Throws if a failure says nothing about the PMU, such as a lack of
  /// descriptors.
  Finding run(size_t check);

 private:
  struct Probe {
    Check check;
    perf::Group group{perf::Target::this_thread()};
    std::optional<Finding> fixed_result;  ///< A result that cannot change while this kernel runs.
  };

  perf_event_attr sampling_attr(RawEvent event, uint64_t branch_filter) const;
  perf::Event open_ring_owner() const;
  bool was_accepted(int error) const;
  bool can_open(const perf_event_attr& attr) const;
  Finding try_branch_filters() const;
  Finding try_software_event(Method method) const;

  Finding run_with_branches(Probe& probe);
  Finding measure_until_sure(Probe& probe);
  bool open(Probe& probe);
  Finding measure(Probe& probe);
  std::optional<Snapshot> parse(perf::Record record, bool has_branches) const;

  Context context_;
  Platform platform_;
  pid_t thread_;
  /// This event is never enabled. All probes write to its ring, since every ring locks 128 KiB.
  perf::Event ring_owner_;
  perf::Ring ring_;
  Probe survey_{survey_check()};
  std::vector<Probe> probes_;
};

}  // namespace tessera::samplers::power
