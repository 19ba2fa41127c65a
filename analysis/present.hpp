#pragma once

#include "analysis/reader.hpp"

namespace tessera::analysis {

/// How far the clocks of a site's machines differ when all is well.
constexpr Nanos usual_clock_error = 5s;

/// The time from which a schema's samples can only be those of a node whose clock is or was ahead.
/// Nanos::max() if it has none such.
Nanos start_of_future(Reader& store, const SchemaSummary& schema);

}  // namespace tessera::analysis
