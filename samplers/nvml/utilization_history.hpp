#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include "samplers/nvml/api.hpp"

namespace tessera::samplers::nvml {

/// The driver measures utilisation in short periods, and keeps the latest: on an H100, 14 s in
/// periods of 200 ms. The last one alone would miss a load that is in step with the rounds.
class UtilizationHistory {
 public:
  /// Takes all that the driver has, oldest first, and returns the mean percentage of what is new
  /// since the last call. There is none if nothing is new, or if the last call had no samples.
  std::optional<double> mean_of_new(std::span<const Sample> samples) {
    const auto seen_us = std::exchange(
        newest_us_, samples.empty() ? std::nullopt : std::optional(samples.back().time_us));
    if (!seen_us) return std::nullopt;
    uint64_t sum = 0;
    uint64_t count = 0;
    // The stamps follow the wall clock, so those from before a step back can be the highest.
    for (auto sample = samples.rbegin(); sample != samples.rend() && sample->time_us > *seen_us;
         ++sample) {
      if (sample->value > 100) return std::nullopt;
      sum += sample->value;
      ++count;
    }
    if (count == 0) return std::nullopt;
    return static_cast<double>(sum) / static_cast<double>(count);
  }

 private:
  std::optional<unsigned long long> newest_us_;
};

}  // namespace tessera::samplers::nvml
