#include "analysis/node_rollups.hpp"

#include <algorithm>
#include <utility>

namespace tessera::analysis {
namespace {

Nanos reach_back(Nanos interval) {
  return interval * 9 / 2 + time_held(assumed_interval);
}

Nanos reach_ahead(Nanos interval) {
  return interval * 5 / 2;
}

}  // namespace

Period samples_needed(Period period, Nanos interval) {
  return {period.since - reach_back(interval), period.until + reach_ahead(interval)};
}

Period rollups_affected(Nanos time, Nanos interval) {
  return {time - reach_ahead(interval), time + reach_back(interval) + 1ns};
}

NodeRollups::NodeRollups(bool of_sets, const std::vector<const Figure*>& chosen)
    : of_sets_(of_sets), figures_schema_(share_schema(schema_of(chosen))), figures_(chosen) {}

void NodeRollups::begin(Period period) {
  finish();  // an error may have cut the last node short
  period_ = period;
}

void NodeRollups::add(std::shared_ptr<const Sample> sample) {
  take(pairs_.add(std::move(sample)));
}

NodeRollups::Result NodeRollups::finish() {
  take(std::exchange(pairs_, PairStream()).finish());
  earlier_.clear();
  figures_.finish(values_);
  take_values();
  for (auto& [key, rollup] : std::exchange(by_step_and_job_, {}))
    result_.figures.push_back(std::move(rollup));
  return std::exchange(result_, {});
}

void NodeRollups::take(const std::vector<SamplePair>& pairs) {
  for (const SamplePair& pair : pairs) {
    const Sample& sample = *pair.later;
    if (of_sets_ && period_.contains(sample.time)) roll_up(pair, result_.sets[sample.set->name]);
    // The period may end within a tick.
    if (sample.time >= start_of_step(period_.until - 1ns, rollup_step) + rollup_step) continue;
    if (sample.time < std::max(start_of_step(period_.since, rollup_step), period_.since - 1min)) {
      std::erase_if(earlier_, [&](const SamplePair& one) {
        return one.later->set->name == sample.set->name;
      });
      earlier_.push_back(pair);
      continue;
    }
    for (const SamplePair& one : std::exchange(earlier_, {})) read(one);
    read(pair);
  }
  take_values();
}

void NodeRollups::read(const SamplePair& pair) {
  if (auto reading = figures_.reading_of(pair)) figures_.add(std::move(*reading), values_);
}

void NodeRollups::take_values() {
  for (const FigureStream::Value& value : values_) {
    if (!period_.contains(value.time)) continue;
    Rollup& rollup = by_step_and_job_[{start_of_step(value.time, rollup_step), value.job_id}];
    if (!rollup.set) {
      rollup = {set_of_figures(value.source->producer, figures_schema_), 1, 1, value.time,
                value.time};
      rollup.job_id = value.job_id;
      rollup.cells.resize(figures_schema_->own_cells);
    }
    rollup.first_time = std::min(rollup.first_time, value.time);
    rollup.last_time = std::max(rollup.last_time, value.time);
    const auto bits = std::bit_cast<uint64_t>(value.value);
    rollup.cells[value.figure].add({1, bits, bits, value.value}, Type::f64);
  }
  values_.clear();
}

std::vector<Rollup> coarsened_figures(const std::vector<Rollup>& rollups) {
  std::vector<Rollup> joined;
  for (const Rollup& part : rollups) {
    const auto whole = std::find_if(joined.begin(), joined.end(),
                                    [&](const Rollup& one) { return one.job_id == part.job_id; });
    if (whole == joined.end()) {
      joined.push_back(part);
      continue;
    }
    whole->last_time = part.last_time;
    for (size_t cell = 0; cell < part.cells.size(); ++cell)
      whole->cells[cell].add(part.cells[cell], Type::f64);
  }
  return joined;
}

}  // namespace tessera::analysis
