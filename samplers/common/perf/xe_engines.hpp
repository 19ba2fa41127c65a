// The xe driver's engine events that no sampler may open.
#pragma once

#include <cstdint>

namespace tessera::samplers::perf {

/// Whether lowering a GT's ccs_mode can remove this engine. The driver looks up an event's engine
/// at each read and at the close, and follows a null pointer if it is gone.
///
/// Keeping the render node open would make the driver refuse the change. But a job's prolog would
/// then fail, and a killed process may close the node before its events.
constexpr bool xe_engine_can_vanish(uint64_t engine_class, uint64_t instance) {
  constexpr uint64_t compute_class = 4;
  return engine_class == compute_class && instance > 0;
}

}  // namespace tessera::samplers::perf
