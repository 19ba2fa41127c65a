// Reading a long period for a picture that has only a few hundred columns.
#pragma once

#include <algorithm>

#include "analysis/reader.hpp"

namespace tessera::analysis {

/// A period cut into equal columns.
struct Axis {
  Period period;
  size_t columns;

  size_t column_of(Nanos time) const {
    const double share = to_seconds(time - period.since) / to_seconds(period.until - period.since);
    return std::min(static_cast<size_t>(std::max(share, 0.0) * static_cast<double>(columns)),
                    columns - 1);
  }
};

/// Gets a sample whose counters are rates, with NaN for those that are unknown. It stands for the
/// time since `from`.
using TakeSpan = std::function<void(const Sample& rates, Nanos from)>;

/// Reads a selection in two passes. The first takes only the times of the samples, to find gaps and
/// steps of the clock. With `thinned_to`, the second reads one sample of each set for each column,
/// which is exact for counters, since they hold all that happened between.
void read_overview(Reader& store, const Selection& selection, std::optional<Axis> thinned_to,
                   const TakeSpan& take, const std::function<void(double share)>& progress);

}  // namespace tessera::analysis
