#include "analysis/epoch_runs.hpp"

#include <algorithm>

namespace tessera::analysis {

void EpochRuns::see(uint64_t seq, Nanos time) {
  auto run = open_.extract(seq - 1);
  if (!run) {
    starts_.push_back(seq);
    open_.try_emplace(seq, Open{time});
    return;
  }
  run.mapped().steps.add(seq, time - run.mapped().last_time, verdicts_);
  run.mapped().last_time = time;
  run.key() = seq;
  open_.insert(std::move(run));
  take_verdicts();
}

void EpochRuns::finish() {
  for (auto& [seq, run] : open_) run.steps.flush(verdicts_);
  open_.clear();
  take_verdicts();
  std::sort(starts_.begin(), starts_.end());
}

uint64_t EpochRuns::run_of(uint64_t seq) const {
  const auto next = std::upper_bound(starts_.begin(), starts_.end(), seq);
  return next == starts_.begin() ? 0 : *std::prev(next);
}

void EpochRuns::take_verdicts() {
  for (const StepFinder::Verdict verdict : verdicts_) {
    if (verdict.may_contain_clock_step) starts_.push_back(verdict.id);
  }
  verdicts_.clear();
}

}  // namespace tessera::analysis
