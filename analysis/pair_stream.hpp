#pragma once

#include <deque>
#include <list>
#include <map>

#include "analysis/clock_steps.hpp"
#include "core/model/sample.hpp"

namespace tessera::analysis {

/// A sample, and the one before it if a rate between the two is sound.
struct SamplePair {
  std::shared_ptr<const Sample> earlier;
  std::shared_ptr<const Sample> later;
};

/// Pairs the successive samples of each epoch, which come in the order of time or in its reverse.
/// No pair spans a hole, where a reset could hide, or a step of the clock.
class PairStream {
 public:
  /// The pairs come in the order of their later samples.
  explicit PairStream(bool newest_first = false) : newest_first_(newest_first) {}

  /// Returns the pairs that are now judged, in order. Some wait for a few more samples.
  std::vector<SamplePair> add(std::shared_ptr<const Sample> sample);
  std::vector<SamplePair> add(Sample sample) {
    return add(std::make_shared<const Sample>(std::move(sample)));
  }
  std::vector<SamplePair> finish();

 private:
  /// Successive samples of one epoch. A set has several runs at one time if two daemons share a
  /// name, or if its clock stepped back.
  struct Run {
    std::shared_ptr<const Sample> last;
    StepFinder steps;
    std::optional<uint64_t>
        awaited;             ///< Going backwards, the place that is kept for its next pair.
    size_t passed_over = 0;  ///< By how many of the set's samples since its last.
  };
  struct Pending {
    SamplePair pair;
    bool is_judged = false;
  };

  void flush(Run& run);
  /// Those of the set that the others wait for.
  void flush_first();
  void flush_all();
  std::vector<SamplePair> take_judged();

  bool newest_first_;
  std::map<std::pair<std::string, std::string>, std::list<Run>> runs_;  ///< By producer and set.
  std::deque<Pending> pending_;
  uint64_t first_pending_id_ = 0;
  std::vector<StepFinder::Verdict> verdicts_;
};

}  // namespace tessera::analysis
