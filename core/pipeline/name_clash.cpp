#include "core/pipeline/name_clash.hpp"

#include <algorithm>

#include "core/model/runs.hpp"

namespace tessera::pipeline {

void NameClash::observe(const Sample& sample, Nanos now) {
  constexpr size_t remembered_runs = 8;
  const uint64_t id = sample.set->producer.run;
  if (!is_native(sample.set->producer)) return;
  if (runs_.empty() || runs_.back().id != id) {
    const auto known =
        std::find_if(runs_.begin(), runs_.end(), [&](Run run) { return run.id == id; });
    if (known == runs_.end()) {
      if (runs_.size() == remembered_runs) runs_.erase(runs_.begin());
      runs_.push_back({id, sample.time, sample.time});
    } else {
      const bool overlap = sample.time > runs_.back().first && runs_.back().last > known->first;
      overlaps_ = overlap ? overlaps_ + 1 : 0;
      if (overlaps_ >= 3) until_ = now + 1min + 2 * sample.set->interval;
      std::rotate(known, known + 1, runs_.end());
    }
  }
  runs_.back().last = std::max(runs_.back().last, sample.time);
}

}  // namespace tessera::pipeline
