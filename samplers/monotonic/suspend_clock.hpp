#pragma once

#include <algorithm>
#include <cstdint>
#include <ctime>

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

  static int64_t now(clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return int64_t{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
  }

  static Lead measure() {
    const int64_t before = now(CLOCK_MONOTONIC);
    const int64_t boot = now(CLOCK_BOOTTIME);
    return {boot - now(CLOCK_MONOTONIC), boot - before};
  }

  int64_t most_ = measure().most;
  uint64_t total_ = 0;
};

}  // namespace tessera::samplers
