// The part of NVIDIA's management library that the sampler calls. It is declared here, so that
// building needs no CUDA. Numbers and layouts are those of nvml.h, API version 13.
#pragma once

#include <cstdint>

namespace tessera::samplers::nvml {

/// The values of nvmlReturn_t that the sampler needs.
enum class Result : int {
  success = 0,
  uninitialized = 1,
  not_supported = 3,
  no_permission = 4,
  not_found = 6,
  insufficient_size = 7,
  driver_not_loaded = 9,
  function_not_found = 13,
  gpu_is_lost = 15,
  version_mismatch = 18,
  argument_version_mismatch = 25,
  deprecated = 26,
  gpu_not_found = 28,
};

struct OpaqueDevice;
using Device = OpaqueDevice*;

enum class Clock : int { graphics = 0, sm = 1, memory = 2, video = 3 };
enum class Sensor : int { gpu = 0 };
enum class Sampling : int { gpu_utilization = 1 };
enum class ValueType : int { real = 0, unsigned_int = 1 };
enum class EccError : int { corrected = 0, uncorrected = 1 };
enum class EccSpan : int { since_driver_load = 0, lifetime = 1 };

/// Bits of the reasons for lowered clocks.
enum class Throttle : uint16_t {
  sw_power_cap = 0x4,
  hw_slowdown = 0x8,
  sw_thermal = 0x20,
  hw_thermal = 0x40,
  hw_power_brake = 0x80,
};

constexpr unsigned longest_name = 96;   // with its NUL; UUIDs too
constexpr unsigned device_major = 195;  // of /dev/nvidiaN
constexpr unsigned mig_enabled = 1;
constexpr unsigned lowest_performance_state = 15;

/// The first field of a versioned structure.
constexpr unsigned struct_version(unsigned size, unsigned version) {
  return size | version << 24;
}

struct Utilization {
  unsigned gpu;
  unsigned memory;
};

/// The value is a union of eight bytes, of which ValueType::unsigned_int uses the first four.
struct Sample {
  unsigned long long time_us;
  unsigned value;
  unsigned rest_of_value;
};

/// Its `used` includes what the driver reserves.
struct MemoryV1 {
  unsigned long long total, free, used;
};

struct MemoryV2 {
  unsigned version = struct_version(sizeof(MemoryV2), 2);
  unsigned long long total, reserved, free, used;
};

struct Temperature {
  unsigned version = struct_version(sizeof(Temperature), 1);
  Sensor sensor = Sensor::gpu;
  int degrees;
};

struct PciInfo {
  char legacy_bus_id[16];
  unsigned domain, bus, device, device_id, subsystem_id;
  char bus_id[32];
};

/// That of the calls that end in _v2. Those in _v3 had another layout in the first drivers of R535.
struct ProcessInfo {
  unsigned pid;
  unsigned long long memory;
  unsigned gpu_instance, compute_instance;
};

/// A function of the library, which an older or a newer driver may lack.
template <class... Arguments>
class Function {
 public:
  explicit Function(void* symbol) : pointer_(reinterpret_cast<Result (*)(Arguments...)>(symbol)) {}

  explicit operator bool() const { return pointer_ != nullptr; }
  Result operator()(Arguments... arguments) const {
    return pointer_ != nullptr ? pointer_(arguments...) : Result::function_not_found;
  }

 private:
  Result (*pointer_)(Arguments...);
};

}  // namespace tessera::samplers::nvml
