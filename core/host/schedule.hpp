#pragma once

#include <cstdint>

#include "core/base/clock.hpp"

namespace tessera::host {

/// Tasks that started apart computed the same tick from different readings of the clocks.
constexpr Nanos same_tick = 100us;

/// One reading of both clocks.
struct Moment {
  Nanos steady;
  Nanos wall;

  static Moment now() { return {steady_now(), wall_now()}; }
  Nanos wall_at(Nanos steady_time) const { return wall + (steady_time - steady); }
};

/// Ticks at `offset` past each multiple of `interval` on the wall clock, but waits on the steady
/// one. After a step of the wall clock it falls in with the new time within one tick, so that two
/// ticks are always at least half an interval apart, and at most one and a half.
class Schedule {
 public:
  Schedule(Nanos interval, Nanos offset) : interval_(interval), offset_(offset) {}

  /// On the steady clock.
  Nanos due() const { return due_; }

  /// Moves to the first tick that is more than `delay` away.
  void start(Moment now, Nanos delay = 0ns) {
    const Nanos phase = ((now.wall + delay - offset_) % interval_ + interval_) % interval_;
    due_ = now.steady + delay + interval_ - phase;
  }

  /// Moves on from the tick just served, and returns how many went by meanwhile.
  uint64_t advance(Moment now) {
    const Nanos served = due_;
    start(now);
    if (due_ - served < interval_ / 2) due_ += interval_;
    return (due_ - served + interval_ / 2) / interval_ - 1;
  }

 private:
  Nanos interval_;
  Nanos offset_;
  Nanos due_{};
};

}  // namespace tessera::host
