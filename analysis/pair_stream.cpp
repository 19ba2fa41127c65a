#include "analysis/pair_stream.hpp"

#include <algorithm>

namespace tessera::analysis {
namespace {

/// A run has ended once this many samples of its set have gone to others.
constexpr size_t most_passed_over = 64;

}  // namespace

std::vector<SamplePair> PairStream::add(std::shared_ptr<const Sample> sample) {
  std::list<Run>& runs = runs_[{sample->set->producer.name, sample->set->name}];
  auto run = std::find_if(runs.begin(), runs.end(), [&](const Run& candidate) {
    const Sample& last = *candidate.last;
    return last.set->epoch == sample->set->epoch &&
           (newest_first_ ? sample->seq + 1 == last.seq : last.seq + 1 == sample->seq);
  });
  const auto enqueue = [&](Pending pending) {
    pending_.push_back(std::move(pending));
    return first_pending_id_ + pending_.size() - 1;
  };
  if (run != runs.end()) {
    SamplePair pair = newest_first_ ? SamplePair{sample, run->last} : SamplePair{run->last, sample};
    const uint64_t id = run->awaited ? *run->awaited : enqueue({});
    run->steps.add(id, pair.later->time - pair.earlier->time, verdicts_);
    pending_[id - first_pending_id_].pair = std::move(pair);
  } else {
    run = runs.emplace(runs.begin());
    if (!newest_first_) enqueue({{nullptr, sample}, true});
  }
  run->awaited.reset();
  if (newest_first_ && sample->seq > 1) run->awaited = enqueue({{nullptr, sample}});
  run->last = std::move(sample);
  run->passed_over = 0;
  for (run = runs.begin(); run != runs.end();) {
    const bool has_ended = run->passed_over++ > most_passed_over;
    if (has_ended) flush(*run);
    run = has_ended ? runs.erase(run) : std::next(run);
  }
  // A set that has fallen silent must not hold up the others for ever.
  if (pending_.size() > 4 * runs_.size() + 1024) flush_first();
  return take_judged();
}

std::vector<SamplePair> PairStream::finish() {
  flush_all();
  return take_judged();
}

void PairStream::flush(Run& run) {
  run.steps.flush(verdicts_);
  if (run.awaited) pending_[*run.awaited - first_pending_id_].is_judged = true;
  run.awaited.reset();
}

void PairStream::flush_first() {
  const SetInfo& set = *pending_.front().pair.later->set;
  for (Run& run : runs_[{set.producer.name, set.name}]) flush(run);
}

void PairStream::flush_all() {
  for (auto& [name, runs] : runs_) {
    for (Run& run : runs) flush(run);
  }
}

std::vector<SamplePair> PairStream::take_judged() {
  for (const StepFinder::Verdict verdict : verdicts_) {
    Pending& judged = pending_[verdict.id - first_pending_id_];
    judged.is_judged = true;
    if (verdict.may_contain_clock_step) judged.pair.earlier.reset();
  }
  verdicts_.clear();
  std::vector<SamplePair> judged;
  for (; !pending_.empty() && pending_.front().is_judged; ++first_pending_id_) {
    judged.push_back(std::move(pending_.front().pair));
    pending_.pop_front();
  }
  return judged;
}

}  // namespace tessera::analysis
