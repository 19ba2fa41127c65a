#pragma once

#include <optional>
#include <string>
#include <utility>

#include <tessera/context.hpp>

namespace tessera::samplers::power {

/// The first two numbers of a Linux version.
using Release = std::pair<unsigned, unsigned>;

struct Platform {
  std::optional<std::string> pmu_name;  ///< Older kernels do not publish it.
  std::optional<uint32_t> pvr;
  /// The processor's own features. A POWER10 that poses as a POWER9 lacks them, but may still have
  /// the POWER10 driver.
  bool isa_3_1 = false;
  bool power10_driver = false;  ///< Power11 shares it.
  bool compatibility_mode = false;
  std::optional<Release> kernel;

  bool predates(Release release) const { return kernel && *kernel < release; }
};

/// Throws Unavailable unless this is a POWER9, POWER10 or Power11 with its own PMU driver.
Platform detect_platform(Context context);

}  // namespace tessera::samplers::power
