#pragma once

#include "analysis/prometheus/number_table.hpp"
#include "core/model/sample.hpp"

namespace tessera::prometheus {

/// What one set's counters showed last. Prometheus takes any decrease for a reset,
/// so no counter may fall unless it was reset.
class CounterHistory {
 public:
  /// Holds a time that stepped back slightly, and carries a narrow counter on past its wrap.
  /// `wrapped` has the counters that are past one, which would otherwise fall at a restart.
  /// Without it, a wrap stays a decrease.
  void smooth(Sample& sample, NumberTable* wrapped);

 private:
  /// Moves the values to their cells in a new declaration of the set.
  void follow(const SetPtr& set);

  SetPtr set_;
  std::vector<uint64_t> shown_;  ///< By cell. Empty for a set without such counters.
};

}  // namespace tessera::prometheus
