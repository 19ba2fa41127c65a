// Finding steps of a node's clock from the times of its samples.
//
// Samples are taken at even intervals of the steady clock, so a step shows as one odd wait among
// even ones. A pause or a late sample looks the same, and cannot be told from it.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "core/base/clock.hpp"

namespace tessera::analysis {

/// The two waits before a wait, and the two after it, as far as they are known.
using Neighbours = std::array<std::optional<Nanos>, 4>;

/// Whether a wait is as long as the two before it. No later wait can then cast doubt on it.
bool is_like_both(Nanos wait, Nanos one, Nanos other);

/// Whether the clock may have stepped during a wait between two samples.
bool may_contain_clock_step(Nanos wait, const Neighbours& neighbours);

/// Judges the waits between successive samples, each as soon as enough of its neighbours are known.
class StepFinder {
 public:
  struct Verdict {
    uint64_t id;
    bool may_contain_clock_step;
  };

  /// `id` is the caller's name for the wait. Appends to `verdicts`.
  void add(uint64_t id, Nanos wait, std::vector<Verdict>& verdicts);
  /// Judges the remaining waits by what is known so far.
  void flush(std::vector<Verdict>& verdicts);

 private:
  struct Wait {
    uint64_t id;
    Nanos length;
    bool is_judged;
  };

  void judge(size_t index, std::vector<Verdict>& verdicts);

  std::vector<Wait> waits_;  ///< The last five at most.
};

}  // namespace tessera::analysis
