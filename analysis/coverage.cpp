#include "analysis/coverage.hpp"

#include <algorithm>
#include <utility>

namespace tessera::analysis {

void Coverage::see(Nanos time) {
  if (last_ && time <= *last_) return;
  const std::optional<Nanos> before = std::exchange(last_, time);
  if (!before) return;
  const Nanos length = time - *before;
  const auto is_like = [length](Nanos other) {
    return std::chrono::abs(length - other) <= other / 4;
  };
  unjudged_.push_back({time, length});
  // Two pauses may be alike by chance. Three waits that are make a new interval.
  constexpr ptrdiff_t enough = 3;
  if (std::ssize(unjudged_) >= enough &&
      std::all_of(unjudged_.end() - enough, unjudged_.end(),
                  [&](Wait wait) { return is_like(wait.length); })) {
    unjudged_.resize(unjudged_.size() - enough);
    if (usual_ == 0ns) usual_ = length;
    judge_waits();
    usual_ = length;
  }
  if (is_like(usual_)) judge_waits();
}

void Coverage::finish() {
  if (usual_ == 0ns && !unjudged_.empty()) {
    usual_ = std::min_element(unjudged_.begin(), unjudged_.end(), [](Wait one, Wait other) {
               return one.length < other.length;
             })->length;
  }
  judge_waits();
}

void Coverage::judge_waits() {
  for (const auto [end, length] : unjudged_) {
    if (length > usual_ * 7 / 4) gap_ends_.push_back(end);
  }
  unjudged_.clear();
}

bool Coverage::has_gap(Nanos earlier, Nanos later) const {
  const auto next = std::upper_bound(gap_ends_.begin(), gap_ends_.end(), earlier);
  return next != gap_ends_.end() && *next <= later;
}

}  // namespace tessera::analysis
