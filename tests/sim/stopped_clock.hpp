#pragma once

#include <cstdint>
#include <ctime>
#include <optional>

#include "tests/sim/next_function.hpp"

namespace tessera::sim {

/// clock_gettime(), with CLOCK_MONOTONIC_RAW at `stopped_ns` if there is one. Only samplers read
/// that clock, so a test's own waits still end. Static, so that each simulator has its own `next`.
static inline int read_clock(clockid_t clock, timespec* time, std::optional<int64_t> stopped_ns) {
  if (clock == CLOCK_MONOTONIC_RAW && stopped_ns) {
    *time = {*stopped_ns / 1'000'000'000, *stopped_ns % 1'000'000'000};
    return 0;
  }
  static auto* const next = next_function<int(clockid_t, timespec*)>("clock_gettime");
  return next(clock, time);
}

}  // namespace tessera::sim
