#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <utility>

#include "samplers/common/gpu_readings.hpp"
#include "samplers/nvml/api.hpp"

namespace tessera::samplers::nvml {

/// The driver measures utilisation in short periods, and keeps the latest: on an H100, 14 s in
/// periods of 200 ms. The last one alone would miss a load that is in step with the rounds.
class UtilizationHistory {
 public:
  /// No period is lost between readings that are this far apart.
  static constexpr std::chrono::seconds longest_gap{10};

  /// Takes all that the driver has, oldest first, and adds what is new since the last call to
  /// `mean`. Nothing is new if the last call had no samples.
  void add_new(std::span<const Sample> samples, MeanUtilization& mean) {
    const auto seen_us = std::exchange(
        newest_us_, samples.empty() ? std::nullopt : std::optional(samples.back().time_us));
    if (!seen_us) return;
    // The stamps follow the wall clock, so those from before a step back can be the highest.
    for (auto sample = samples.rbegin(); sample != samples.rend() && sample->time_us > *seen_us;
         ++sample) {
      mean.add(sample->value);
    }
  }

  /// Whether the last call had samples. Not every GPU's driver keeps any.
  bool is_kept() const { return newest_us_.has_value(); }

 private:
  std::optional<unsigned long long> newest_us_;
};

}  // namespace tessera::samplers::nvml
