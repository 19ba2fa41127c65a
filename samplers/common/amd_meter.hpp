#pragma once

#include <strings.h>

#include <string>

#include "samplers/common/kernel_file.hpp"

namespace tessera::samplers {

/// What the power meter of an AMD GPU covers.
enum class AmdMeter : uint8_t {
  gpu,
  gpu_and_cpu,  ///< An MI300A's CPU cores share its socket.
  unclear       ///< A Ryzen's covers the cores on some models, and not on others.
};

/// `pci_id` ends in the device's four digits, as both "1002:74A0" and "0x74a0" do.
inline bool is_mi300a(const std::string& pci_id) {
  return pci_id.size() >= 4 && strcasecmp(&pci_id[pci_id.size() - 4], "74a0") == 0;
}

/// `hwmon` is the GPU's folder of sensors.
inline AmdMeter amd_meter(const std::string& pci_id, const std::string& hwmon) {
  if (is_mi300a(pci_id)) return AmdMeter::gpu_and_cpu;
  // Only the other APUs have a northbridge's voltage.
  return exists(hwmon + "/in1_input") ? AmdMeter::unclear : AmdMeter::gpu;
}

}  // namespace tessera::samplers
