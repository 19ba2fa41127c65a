#pragma once

#include <sys/timerfd.h>

#include <tessera/fd.hpp>

#include "core/base/clock.hpp"

namespace tessera::host {

/// A timer on the steady clock, whose descriptor is readable once it has rung. Two processes may
/// share one.
class Alarm {
 public:
  Alarm() : timer_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) {
    if (!timer_) throw_errno("cannot make a timer");
  }
  explicit Alarm(Fd inherited) : timer_(std::move(inherited)) {}

  /// Replaces any earlier setting, and forgets that it has rung. 0 turns it off. With `again` it
  /// goes on ringing at that interval.
  void set(Nanos time, Nanos again = 0ns) const {
    const itimerspec setting{to_timespec(again), to_timespec(time)};
    timerfd_settime(fd(), TFD_TIMER_ABSTIME, &setting, nullptr);
  }

  /// Since it was set, or last asked.
  uint64_t rings() const {
    uint64_t count = 0;
    return read(fd(), &count, sizeof count) == sizeof count ? count : 0;
  }

  int fd() const { return timer_.get(); }

 private:
  Fd timer_;
};

}  // namespace tessera::host
