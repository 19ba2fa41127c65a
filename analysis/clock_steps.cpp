#include "analysis/clock_steps.hpp"

#include <algorithm>
#include <utility>

namespace tessera::analysis {
namespace {

using std::chrono::abs;

/// Twice the longest interval that a sampler can have.
constexpr Nanos longest_wait = 48h;
/// A busy node takes a sample this late now and then.
constexpr Nanos usual_jitter = 250ms;
/// Two waits are even if they are this many times nearer to each other than to the odd one.
constexpr int evenness = 20;

}  // namespace

bool is_like_both(Nanos wait, Nanos one, Nanos other) {
  const Nanos tolerance = std::max(usual_jitter, wait / 100);
  return abs(wait - one) <= tolerance && abs(wait - other) <= tolerance;
}

bool may_contain_clock_step(Nanos wait, const Neighbours& neighbours) {
  if (wait <= 0ns || wait > longest_wait) return true;
  bool is_odd = false;
  for (size_t i = 0; i + 1 < neighbours.size(); ++i) {
    const std::optional<Nanos> one = neighbours[i];
    const std::optional<Nanos> other = neighbours[i + 1];
    if (!one || !other) continue;
    if (is_like_both(wait, *one, *other)) return false;
    is_odd = is_odd || abs(*one - *other) < abs(wait - *one) / evenness;
  }
  return is_odd;
}

void StepFinder::add(uint64_t id, Nanos wait, std::vector<Verdict>& verdicts) {
  if (waits_.size() == 5) waits_.erase(waits_.begin());
  waits_.push_back({id, wait, false});
  const size_t count = waits_.size();
  if (count < 3) return;
  judge(count - 3, verdicts);
  // No later wait can change the verdict on these.
  if (is_like_both(wait, waits_[count - 2].length, waits_[count - 3].length)) {
    judge(count - 1, verdicts);
  }
}

void StepFinder::flush(std::vector<Verdict>& verdicts) {
  for (size_t index = 0; index < waits_.size(); ++index) judge(index, verdicts);
}

void StepFinder::judge(size_t index, std::vector<Verdict>& verdicts) {
  Wait& wait = waits_[index];
  if (std::exchange(wait.is_judged, true)) return;
  Neighbours neighbours;
  for (size_t distance = 1; distance <= 2; ++distance) {
    if (index >= distance) neighbours[2 - distance] = waits_[index - distance].length;
    if (index + distance < waits_.size())
      neighbours[1 + distance] = waits_[index + distance].length;
  }
  verdicts.push_back({wait.id, may_contain_clock_step(wait.length, neighbours)});
}

}  // namespace tessera::analysis
