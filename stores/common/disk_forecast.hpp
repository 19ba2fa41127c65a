// When a store will have filled its disk.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tessera::stores {

/// What a store's options let it keep.
struct RetentionLimits {
  std::optional<std::chrono::nanoseconds> max_age;
  std::optional<int64_t> max_bytes;

  bool any() const { return max_age || max_bytes; }
};

/// Follows a store's growth over the last day at most. A burst or a backlog does not count.
class DiskForecast {
 public:
  DiskForecast() : DiskForecast("") {}
  /// Goes on from what save() gave. With an empty or damaged text it starts anew.
  explicit DiskForecast(std::string_view saved);

  /// `now` is by a clock that does not step; a RetentionClock, if the forecast is saved. `bytes` is
  /// the size of the store's data, and `deleted` what retention has freed since the last call.
  void observe(std::chrono::nanoseconds now, int64_t bytes, int64_t deleted = 0);

  /// How long it takes to grow by `room` bytes. Nothing if the store does not grow, if its limits
  /// will stop it in time, or if it has not been watched for long enough to tell.
  std::optional<std::chrono::nanoseconds> full_in(int64_t room,
                                                  const RetentionLimits& limits = {}) const;

  /// One line of digits and spaces, of under 2 KiB.
  std::string save() const;

 private:
  struct Point {
    int64_t time_ns;
    int64_t bytes;
    int64_t written;  ///< Like `bytes`, had nothing been deleted.
  };

  /// In bytes a second.
  double lasting_rate(int64_t Point::* measure) const;

  std::vector<Point> points_;  ///< Oldest first.
  int64_t spacing_ns_;
  int64_t deleted_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace tessera::stores
