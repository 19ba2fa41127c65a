#pragma once

#include <cstdint>
#include <ctime>

namespace tessera::samplers {

inline int64_t clock_ns(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return int64_t{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
}

/// Reads the clock that NTP does not slew, for comparison with what a device has counted.
inline int64_t raw_clock_ns() {
  return clock_ns(CLOCK_MONOTONIC_RAW);
}

}  // namespace tessera::samplers
