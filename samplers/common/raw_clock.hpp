#pragma once

#include <cstdint>
#include <ctime>

namespace tessera::samplers {

/// Nanoseconds by the clock that NTP does not slew, to compare with what a device has counted.
inline int64_t raw_clock_ns() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_RAW, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

}  // namespace tessera::samplers
