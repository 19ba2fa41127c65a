#pragma once

#include <algorithm>

#include "samplers/common/clock.hpp"

namespace tessera::samplers {

/// Time spent suspended since this was made, by which CLOCK_BOOTTIME gains on CLOCK_MONOTONIC.
class SuspendClock {
 public:
  uint64_t total_ns() {
    const Lead lead = measure();
    if (lead.least > most_) {
      total_ += lead.least - most_;
      most_ = lead.most;
    }
    most_ = std::min(most_, lead.most);
    return total_;
  }

 private:
  /// The clocks cannot be read at one instant. Bounds keep a preemption from passing for sleep.
  struct Lead {
    int64_t least;
    int64_t most;
  };

  static Lead measure() {
    const int64_t before = clock_ns(CLOCK_MONOTONIC);
    const int64_t boot = clock_ns(CLOCK_BOOTTIME);
    return {boot - clock_ns(CLOCK_MONOTONIC), boot - before};
  }

  int64_t most_ = measure().most;
  uint64_t total_ = 0;
};

}  // namespace tessera::samplers
