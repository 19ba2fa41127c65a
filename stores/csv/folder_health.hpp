#pragma once

#include <string>

#include <tessera/store.hpp>

#include "stores/common/kept_forecasts.hpp"

namespace tessera::stores {

/// What the csv store tells of its folder: how fast it fills, and what others did to it.
class FolderHealth {
 public:
  void keep_forecast_in(const std::string& file) { forecasts_.keep_in(file); }
  void count_commit() { has_committed_ = true; }
  bool has_committed() const { return has_committed_; }
  void count_written(size_t bytes) { written_ += static_cast<int64_t>(bytes); }
  /// It is the store's problem for an hour.
  void report_loss(std::string message);

  StoreHealth measure(const std::string& directory);

 private:
  using Clock = std::chrono::steady_clock;

  bool has_committed_ = false;
  KeptForecasts forecasts_;
  int64_t written_ = 0;  ///< Since the last forecast.
  std::optional<std::chrono::nanoseconds> full_in_;
  Clock::time_point next_forecast_;
  std::string loss_;
  Clock::time_point loss_ends_;
};

}  // namespace tessera::stores
