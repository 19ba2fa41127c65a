#pragma once

#include <chrono>
#include <optional>
#include <utility>

#include "samplers/common/clock.hpp"

namespace tessera::samplers {

/// While a sampler is held up it takes no readings, and a GPU's driver may keep none. So a
/// utilisation cannot stand for rounds that were missed.
class GpuRoundTimer {
 public:
  /// Call it once in each round.
  bool round_is_late(std::chrono::nanoseconds interval) {
    const std::chrono::nanoseconds now(raw_clock_ns());
    const auto last = std::exchange(last_round_, now);
    return last && now - *last > 2 * interval + std::chrono::seconds(1);
  }

 private:
  std::optional<std::chrono::nanoseconds> last_round_;
};

}  // namespace tessera::samplers
