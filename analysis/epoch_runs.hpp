#pragma once

#include <map>

#include "analysis/clock_steps.hpp"

namespace tessera::analysis {

/// Splits the samples of one epoch into runs that hold no hole and no step of the clock. A rate is
/// right between any two samples of a run.
class EpochRuns {
 public:
  /// Takes the samples in the order of time.
  void see(uint64_t seq, Nanos time);
  /// After the last.
  void finish();

  /// The first seq of a sample's run.
  uint64_t run_of(uint64_t seq) const;

 private:
  struct Open {
    Nanos last_time;
    StepFinder steps;
  };

  void take_verdicts();

  std::map<uint64_t, Open> open_;  ///< By their last seq.
  std::vector<StepFinder::Verdict> verdicts_;
  std::vector<uint64_t> starts_;
};

}  // namespace tessera::analysis
