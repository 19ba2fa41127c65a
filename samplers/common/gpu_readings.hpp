// Readings of a GPU's utilisation between the rounds, for where a round's own cannot cover the
// interval.
#pragma once

#include <algorithm>
#include <random>

#include "samplers/common/timer.hpp"

namespace tessera::samplers {

/// For a GPU that tells only how busy it is now. It gives an hour's mean a standard error of less
/// than one point.
inline constexpr std::chrono::seconds momentary_reading_step{1};

/// Splits an interval into equal steps, and rings once in each. It does so at a random time, since
/// fixed times would miss a load that is in step with them.
class ReadingTimer {
 public:
  int descriptor() const { return timer_.descriptor(); }

  /// Call this or stop() in each round.
  void start(std::chrono::nanoseconds interval, std::chrono::nanoseconds longest_step) {
    steps_ = (interval.count() - 1) / longest_step.count() + 1;
    step_ = interval / steps_;
    start_ = Timer::Clock::now();
    ring_in(0);
  }
  void stop() {
    steps_ = 0;
    timer_.set(std::nullopt);
  }

  /// Call it when it has rung. Steps that have passed meanwhile are not made up for.
  void next() {
    if (steps_ > 0) ring_in(std::max(current_ + 1, (Timer::Clock::now() - start_) / step_));
  }

 private:
  void ring_in(int64_t step) {
    current_ = step;
    if (step >= steps_) return stop();
    std::uniform_int_distribution<int64_t> within(0, step_.count() - 1);
    timer_.set(start_ + step * step_ + std::chrono::nanoseconds(within(random_)));
  }

  Timer timer_;
  std::minstd_rand random_{std::random_device()()};
  Timer::Clock::time_point start_;
  std::chrono::nanoseconds step_{};
  int64_t steps_ = 0;
  int64_t current_ = 0;
};

/// The mean of percentages. A reading over 100 is a fault of the driver, and is left out.
class MeanUtilization {
 public:
  void add(uint64_t percent) {
    if (percent > 100) return;
    sum_ += percent;
    ++count_;
  }

  /// Of what was added since the last call.
  std::optional<double> take() {
    const auto sum = static_cast<double>(std::exchange(sum_, 0));
    const uint64_t count = std::exchange(count_, 0);
    return count > 0 ? std::optional(sum / static_cast<double>(count)) : std::nullopt;
  }

 private:
  uint64_t sum_ = 0;
  uint64_t count_ = 0;
};

}  // namespace tessera::samplers
