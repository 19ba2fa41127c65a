#pragma once

#include <deque>
#include <list>

#include "analysis/clock_steps.hpp"
#include "analysis/rates.hpp"

namespace tessera::analysis {

/// Gives the rates between the successive samples of each epoch, for samples that come in the order
/// of time or in its reverse. None spans a hole, where a reset could hide, or a step of the clock.
class RateStream {
 public:
  /// With UnknownRates::marked, which needs the order of time, a sample that has no rates is passed
  /// on all the same.
  explicit RateStream(bool newest_first, UnknownRates unknown = UnknownRates::absent)
      : newest_first_(newest_first), keeps_all_(unknown == UnknownRates::marked), rates_(unknown) {}

  /// Returns the rates that are now known to be sound. Some wait for a few later samples.
  std::vector<Sample> add(Sample sample);
  std::vector<Sample> finish();

 private:
  /// Successive samples of one epoch. A set has several runs at one time if two daemons share a
  /// name, or if its clock stepped back.
  struct Run {
    Sample last;
    StepFinder steps;
    size_t passed_over = 0;  ///< By how many of the set's samples since its last.
  };
  struct Pending {
    std::optional<Sample> rates;
    bool is_judged = false;
    std::optional<Sample> later;  ///< The sample itself, if all are kept.
  };

  void extend(Run& run, const Sample& sample);
  void flush_all();
  std::vector<Sample> take_judged();

  bool newest_first_;
  bool keeps_all_;
  Rates rates_;
  std::map<std::pair<std::string, std::string>, std::list<Run>> runs_;  ///< By producer and set.
  std::deque<Pending> pending_;
  uint64_t first_pending_id_ = 0;
  std::vector<StepFinder::Verdict> verdicts_;
};

}  // namespace tessera::analysis
