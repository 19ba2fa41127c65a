#pragma once

#include "analysis/reader.hpp"

namespace tessera::analysis {

/// How far the clocks of a site's machines differ when all is well.
constexpr Nanos usual_clock_error = 5s;

/// Now plus the usual error: later stamps come from a clock that is or was ahead. It is
/// Nanos::max() if the schema has no such samples, or if most nodes have them.
Nanos start_of_future(Reader& store, const SchemaSummary& schema);

}  // namespace tessera::analysis
