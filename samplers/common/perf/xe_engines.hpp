// The xe driver's engine events that no sampler may open.
#pragma once

#include <cstdint>

namespace tessera::samplers::perf {

/// Whether lowering a GT's ccs_mode can take this engine away. The driver looks an event's engine
/// up at each read and at the close, and follows a null pointer if it is gone.
///
/// An open render node would make the driver refuse the change. But that would fail a job's prolog,
/// and a process that is killed may lose the node before its events.
constexpr bool xe_engine_can_vanish(uint64_t engine_class, uint64_t instance) {
  constexpr uint64_t compute_class = 4;
  return engine_class == compute_class && instance > 0;
}

}  // namespace tessera::samplers::perf
