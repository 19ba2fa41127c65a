#pragma once

#include <algorithm>

#include "samplers/common/clock.hpp"

namespace tessera::samplers {

/// Measures the time spent suspended since construction, as CLOCK_BOOTTIME's gain on
/// CLOCK_MONOTONIC.
class SuspendClock {
 public:
  uint64_t total_ns() {
    const ClockOffset offset = measure();
    if (offset.least > most_) {
      total_ += offset.least - most_;
      most_ = offset.most;
    }
    most_ = std::min(most_, offset.most);
    return total_;
  }

 private:
  /// Bounds on the offset between the clocks. They cannot be read at one instant, and a preemption
  /// between the reads must not count as sleep.
  struct ClockOffset {
    int64_t least;
    int64_t most;
  };

  static ClockOffset measure() {
    const int64_t before = clock_ns(CLOCK_MONOTONIC);
    const int64_t boot = clock_ns(CLOCK_BOOTTIME);
    return {boot - clock_ns(CLOCK_MONOTONIC), boot - before};
  }

  int64_t most_ = measure().most;
  uint64_t total_ = 0;
};

}  // namespace tessera::samplers
