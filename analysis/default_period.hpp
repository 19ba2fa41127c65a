#pragma once

#include "analysis/reader.hpp"

namespace tessera::analysis {

struct DefaultPeriod {
  Period period;
  uint64_t left_out = 0;  ///< Samples whose times are far from the others', as with a wrong clock.
};

/// The period to draw: a job's, or else the one that the selections give, with its open ends taken
/// from the samples. All selections have the same nodes and period. Throws if no sample matches.
DefaultPeriod find_default_period(Reader& store, const std::vector<Selection>& selections,
                                  const std::optional<std::string>& job_id,
                                  const std::function<void(double share)>& progress);

}  // namespace tessera::analysis
