// Tells a sensor's true readings from noise, and from a driver's marker for "no reading".
#pragma once

#include <cstdint>

namespace tessera::samplers::hwmon {

/// What a sensor in or near a computer can truly read, in hwmon's units.
struct Range {
  int64_t least;
  int64_t most;
  const char* wanted;  ///< For the log.

  constexpr bool holds(int64_t value) const { return value >= least && value <= most; }
};

/// An open input reads as the end of an 8-bit register: -128, -127 or 255 degrees. NVMe and ACPI
/// give 0 K, thermal zones -274 degrees, and amdgpu 511.
constexpr Range temperatures{-126'999, 254'999, "a temperature between -127 and 255 degrees"};
constexpr Range voltages{-2'000'000, 2'000'000, "a voltage of at most 2 kV"};
constexpr Range currents{-50'000'000, 50'000'000, "a current of at most 50 kA"};
/// ACPI's mark for unknown is 2^32 - 1 milliwatts, which older kernels pass on.
constexpr Range powers{0, 1'000'000'000'000, "a power from 0 to 1 MW"};
constexpr Range energies{0, INT64_MAX - 1, "an energy"};
/// A fan without a signal reads as -1 or 65535, or as 1,350,000 over a small count.
constexpr Range fan_speeds{0, 60'000, "a speed from 0 to 60,000 rpm"};
constexpr Range humidities{0, 100'000, "a humidity from 0 to 100%"};
constexpr Range frequencies{0, 50'000'000'000, "a frequency from 0 to 50 GHz"};

/// Whether the value comes from a register of all ones: 32 bits in the file's unit, or 16 bits of
/// watts.
constexpr bool is_all_ones(int64_t value) {
  return value == UINT32_MAX || value == INT32_MAX || value == int64_t{UINT16_MAX} * 1'000'000;
}

}  // namespace tessera::samplers::hwmon
