#include "analysis/rate_stream.hpp"

#include <algorithm>

namespace tessera::analysis {
namespace {

/// A run has ended once this many samples of its set have gone to others.
constexpr size_t most_passed_over = 64;

}  // namespace

std::vector<Sample> RateStream::add(Sample sample) {
  std::list<Run>& runs = runs_[{sample.set->producer.name, sample.set->name}];
  auto run = std::find_if(runs.begin(), runs.end(), [&](const Run& candidate) {
    const Sample& last = candidate.last;
    return last.set->epoch == sample.set->epoch &&
           (newest_first_ ? sample.seq + 1 == last.seq : last.seq + 1 == sample.seq);
  });
  if (run != runs.end()) {
    extend(*run, sample);
  } else {
    run = runs.emplace(runs.begin());
    if (keeps_all_) pending_.push_back({.is_judged = true, .later = sample});
  }
  run->last = std::move(sample);
  run->passed_over = 0;
  for (run = runs.begin(); run != runs.end();) {
    const bool has_ended = run->passed_over++ > most_passed_over;
    if (has_ended) run->steps.flush(verdicts_);
    run = has_ended ? runs.erase(run) : std::next(run);
  }
  // A set that has fallen silent must not hold up the others' rates for ever.
  if (pending_.size() > 4 * runs_.size() + 1024) flush_all();
  return take_judged();
}

std::vector<Sample> RateStream::finish() {
  flush_all();
  return take_judged();
}

void RateStream::extend(Run& run, const Sample& sample) {
  const Sample& earlier = newest_first_ ? sample : run.last;
  const Sample& later = newest_first_ ? run.last : sample;
  run.steps.add(first_pending_id_ + pending_.size(), later.time - earlier.time, verdicts_);
  pending_.push_back({rates_.between(earlier, later)});
  if (keeps_all_) pending_.back().later = later;
}

void RateStream::flush_all() {
  for (auto& [name, runs] : runs_) {
    for (Run& run : runs) run.steps.flush(verdicts_);
  }
}

std::vector<Sample> RateStream::take_judged() {
  for (const StepFinder::Verdict verdict : verdicts_) {
    Pending& judged = pending_[verdict.id - first_pending_id_];
    judged.is_judged = true;
    if (verdict.may_contain_clock_step) judged.rates.reset();
  }
  verdicts_.clear();
  std::vector<Sample> sound;
  for (; !pending_.empty() && pending_.front().is_judged; ++first_pending_id_) {
    Pending& first = pending_.front();
    if (first.rates) sound.push_back(std::move(*first.rates));
    if (!first.rates && first.later) sound.push_back(rates_.without_rates(*first.later));
    pending_.pop_front();
  }
  return sound;
}

}  // namespace tessera::analysis
