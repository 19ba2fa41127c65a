#pragma once

#include "analysis/reader.hpp"

namespace tessera::analysis {

/// The number with the fewest digits that is within a fiftieth of a measured wait.
Nanos round_interval(Nanos wait);

/// The intervals of the sets that the first samples of a selection belong to, from their times.
/// A set with only one sample there has none.
std::vector<Nanos> find_intervals(Reader& store, Selection selection);

}  // namespace tessera::analysis
