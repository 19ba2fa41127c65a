#pragma once

#include <optional>
#include <string_view>

#include "samplers/common/perf/pmu.hpp"

namespace tessera::samplers {

/// A hardware, software or cache event that the kernel defines for every architecture, by the name
/// that perf gives it. Case does not matter, and an underscore may stand for a hyphen.
std::optional<perf::EventCode> generic_event(std::string_view name);

}  // namespace tessera::samplers
