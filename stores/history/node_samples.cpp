#include "stores/history/node_samples.hpp"

#include <algorithm>

#include "analysis/node_rollups.hpp"

namespace tessera::history {
namespace {

std::vector<Part> all_parts(Snapshot& snapshot, const std::string& node, Period period,
                            const std::optional<std::string>& schema) {
  std::vector<Part> parts = snapshot.chains(node, period);
  for (Part& block : snapshot.blocks(Tier::raw, node, period, schema))
    parts.push_back(std::move(block));
  return parts;
}

/// The samples of one part that are left.
struct Run {
  std::vector<Sample> samples;
  size_t next = 0;
  /// Of two samples with one identity, the one that was stored first counts.
  std::pair<int64_t, int64_t> place;
};

}  // namespace

bool comes_before(const Sample& one, const Sample& other) {
  if (one.time != other.time) return one.time < other.time;
  return std::tie(one.set->name, one.set->epoch, one.seq, one.set->schema->name) <
         std::tie(other.set->name, other.set->epoch, other.seq, other.set->schema->name);
}

std::vector<Part> parts_within(Snapshot& snapshot, const std::string& node, Period period,
                               const std::string& schema) {
  std::vector<Part> parts = all_parts(snapshot, node, period, schema);
  std::erase_if(parts, [&](const Part& part) { return part.period.within(period).is_empty(); });
  return parts;
}

std::vector<Part> parts_around(Snapshot& snapshot, const std::string& node, Period period) {
  // A set that is slower than this is found by its samples in the period, if it has any there.
  const Period near{period.since - hour, period.until + slot};
  std::vector<Part> parts = all_parts(snapshot, node, near, {});
  Nanos slowest{};
  for (const Part& part : parts) slowest = std::max(slowest, part.interval);
  if (const Period needed = analysis::samples_needed(period, slowest);
      needed.since < near.since || needed.until > near.until) {
    parts = all_parts(snapshot, node, needed, {});
  }
  std::erase_if(parts, [&](const Part& part) {
    return part.period.within(analysis::samples_needed(period, part.interval)).is_empty();
  });
  return parts;
}

std::vector<Part> merge_parts(Snapshot& snapshot, std::vector<Part> parts, const Wanted& wanted,
                              const std::function<bool(Sample&)>& take) {
  std::stable_sort(parts.begin(), parts.end(), [](const Part& one, const Part& other) {
    return one.period.since < other.period.since;
  });
  std::vector<Part> damaged;
  std::vector<Run> runs;
  const auto is_later = [](const Run& one, const Run& other) {
    const Sample& ones = one.samples[one.next];
    const Sample& others = other.samples[other.next];
    return comes_before(others, ones) || (other.place < one.place && !comes_before(ones, others));
  };
  Sample last;
  for (auto part = parts.begin(); part != parts.end() || !runs.empty();) {
    if (part != parts.end() &&
        (runs.empty() || part->period.since <= runs[0].samples[runs[0].next].time)) {
      Run run{.place = {part->first_row, part->id}};
      if (!snapshot.decode(*part, wanted, run.samples)) damaged.push_back(*part);
      ++part;
      if (run.samples.empty()) continue;
      if (!std::is_sorted(run.samples.begin(), run.samples.end(), comes_before))
        std::sort(run.samples.begin(), run.samples.end(), comes_before);
      runs.push_back(std::move(run));
      std::push_heap(runs.begin(), runs.end(), is_later);
      continue;
    }
    std::pop_heap(runs.begin(), runs.end(), is_later);
    Run& run = runs.back();
    Sample sample = std::move(run.samples[run.next]);
    if (++run.next == run.samples.size()) {
      runs.pop_back();
    } else {
      std::push_heap(runs.begin(), runs.end(), is_later);
    }
    if (last.set && !comes_before(last, sample)) continue;
    last.set = sample.set;
    last.seq = sample.seq;
    last.time = sample.time;
    if (!take(sample)) break;
  }
  return damaged;
}

}  // namespace tessera::history
