// The binary file gpu_metrics, whose layout follows the driver's version as well as the GPU.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace tessera::samplers::amdgpu {

enum class Field : uint8_t {
  temperature,         ///< Celsius, at the hottest spot.
  memory_temperature,  ///< Celsius.
  power,               ///< Watts.
  gpu_activity,        ///< Percent.
  memory_activity,     ///< Percent.
  summed_activity,     ///< gpu_activity, added up in each tick. Its low 32 bits wrap.
  time,                ///< Nanoseconds since boot. It is read only where there are no ticks.
  energy,              ///< In 2^-16 J on Instinct GPUs from the MI200 on.
  ticks,               ///< The firmware's rounds. The next five count those with lowered clocks.
  prochot_ticks,
  power_ticks,
  socket_heat_ticks,
  regulator_heat_ticks,
  memory_heat_ticks,
  pcie_replays,
  xgmi_read,      ///< Kilobytes, over all links.
  xgmi_written,   ///< Kilobytes, over all links.
  compute_clock,  ///< MHz, as the mean of the dies.
  memory_clock,   ///< MHz.
  throttle_bits,  ///< The kernel's SMU_THROTTLER_*_BIT.
  count
};

struct MetricsTable {
  /// Nothing if the layout is not known, or the bytes do not fit it.
  static std::optional<MetricsTable> decode(std::string_view bytes);

  std::optional<uint64_t> operator[](Field field) const {
    return values[static_cast<size_t>(field)];
  }

  unsigned revision = 0;  ///< The N of layout 1.N.
  std::array<std::optional<uint64_t>, static_cast<size_t>(Field::count)> values;
};

}  // namespace tessera::samplers::amdgpu
