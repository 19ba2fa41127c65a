// Finds out whether a job could read its counters directly, with <tessera/counter.h>.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace tessera::samplers::arm {

enum class DirectRead : uint8_t {
  works,
  off,          ///< kernel.perf_user_access is 0.
  unsupported,  ///< The kernel has no such setting.
  denied,       ///< It is 1, yet a thread that had a counter was not given access.
  trapped,      ///< Reading the register raised a signal.
  wrong,        ///< The register disagreed with read(2).
  untested,     ///< No counter, CPU or process was available.
};

const char* name_of(DirectRead state);

struct DirectReport {
  DirectRead state = DirectRead::untested;
  std::optional<double> direct_ns;  ///< The cost of one reading.
  std::optional<double> syscall_ns;
};

/// Tries both ways of reading on one of `cpus`. A refused read raises SIGILL, and no check can rule
/// that out, so this happens in a child process. Waits at most two seconds for it.
DirectReport probe_direct_read(uint32_t pmu_type, const std::vector<int>& cpus);

}  // namespace tessera::samplers::arm
