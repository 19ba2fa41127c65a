#pragma once

#include <sys/timerfd.h>

#include <chrono>
#include <optional>
#include <utility>

#include <tessera/fd.hpp>

namespace tessera::samplers {

/// A descriptor that becomes readable at a set time, for a sampler that acts between the rounds.
class Timer {
 public:
  using Clock = std::chrono::steady_clock;

  Timer() : fd_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) {
    if (!fd_) throw_errno("cannot make a timer");
  }

  int descriptor() const { return fd_.get(); }

  /// The descriptor is readable from that time until another is set, or none.
  void set(std::optional<Clock::time_point> time) {
    if (std::exchange(time_, time) == time) return;
    itimerspec setting{};
    if (time) {
      const int64_t nanoseconds = std::chrono::nanoseconds(time->time_since_epoch()).count();
      setting.it_value = {nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
    }
    timerfd_settime(fd_.get(), TFD_TIMER_ABSTIME, &setting, nullptr);
  }

 private:
  Fd fd_;
  std::optional<Clock::time_point> time_;
};

}  // namespace tessera::samplers
