#pragma once

#include "analysis/reader.hpp"

namespace tessera::analysis {

/// The intervals of the sets that the first samples of a selection belong to, from their times.
/// A set with only one sample there has none.
std::vector<Nanos> find_intervals(Reader& store, Selection selection);

}  // namespace tessera::analysis
