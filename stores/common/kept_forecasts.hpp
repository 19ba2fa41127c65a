#pragma once

#include <map>

#include "stores/common/disk_forecast.hpp"
#include "stores/common/retention_clock.hpp"

namespace tessera::stores {

/// The forecasts of a store's disks, kept in its state file. A new forecast needs hours to look a
/// week ahead, so without that a restart would withdraw a warning.
class KeptForecasts {
 public:
  /// Goes on from what the file holds, unless it is in use already. An empty name is no file.
  void keep_in(const std::string& file);

  /// `disk` is one line of text. The rest is as for DiskForecast::observe().
  const DiskForecast& observe(const std::string& disk, int64_t bytes, int64_t deleted = 0);
  /// For a store that knows only by how much it has grown since the last call.
  const DiskForecast& observe_growth(const std::string& disk, int64_t bytes) {
    return observe(disk, by_disk_[disk].bytes + bytes);
  }

 private:
  struct Disk {
    int64_t bytes = 0;
    DiskForecast forecast;
  };

  void save();

  std::string file_;
  RetentionClock clock_;
  std::map<std::string, Disk> by_disk_;
  std::chrono::nanoseconds next_save_{};
};

}  // namespace tessera::stores
