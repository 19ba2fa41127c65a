#include "core/pipeline/latest.hpp"

#include <algorithm>

namespace tessera::pipeline {
namespace {

/// A node's clock may be this far behind before its fresh samples are taken for a backlog.
constexpr Nanos tolerated_skew = 30s;
constexpr size_t remembered_runs = 8;

bool is_newer(const Sample& offered, const Sample& held, Moment now) {
  if (offered.set->epoch == held.set->epoch) return offered.seq > held.seq;
  // Epochs have no order but time. A held one from the future means that a clock was set back.
  return offered.time > held.time || held.time > now.wall + tolerated_skew;
}

/// A word below this takes four bytes. Any other takes this mark, and then its two halves.
constexpr uint32_t wide_mark = UINT32_MAX;

void pack(const std::vector<uint64_t>& words, std::vector<uint32_t>& packed) {
  const auto wide =
      std::count_if(words.begin(), words.end(), [](uint64_t word) { return word >= wide_mark; });
  // Not resize() alone, which would double the room when one value has grown wide.
  packed.reserve(words.size() + 2 * wide);
  packed.resize(words.size() + 2 * wide);
  uint32_t* end = packed.data();
  for (const uint64_t word : words) {
    if (word >= wide_mark) {
      *end++ = wide_mark;
      *end++ = static_cast<uint32_t>(word >> 32);
    }
    *end++ = static_cast<uint32_t>(word);
  }
}

void unpack(const std::vector<uint32_t>& packed, std::vector<uint64_t>& words) {
  for (size_t at = 0; at < packed.size(); at += packed[at] == wide_mark ? 3 : 1) {
    words.push_back(packed[at] == wide_mark ? uint64_t{packed[at + 1]} << 32 | packed[at + 2]
                                            : packed[at]);
  }
}

}  // namespace

std::optional<Nanos> Latest::offer(const Sample& sample, Nanos delay, Moment now) {
  const auto known = by_declaration_.find(sample.set.get());
  SetRecord* record = known != by_declaration_.end() ? known->second : nullptr;
  if (record == nullptr) {
    ProducerRecord& producer = producers_[sample.set->producer.name];
    record = &producer.sets[sample.set->name];
    record->producer = &producer;
  }
  if (sample.set->producer.run != 0) note_run(*record->producer, sample, now.steady);

  Sample& held = record->sample;
  if (held.set && !is_newer(sample, held, now)) return std::nullopt;
  if (held.set != sample.set) {
    by_declaration_.erase(held.set.get());
    by_declaration_[sample.set.get()] = record;
    held.set = sample.set;
  }
  held.seq = sample.seq;
  held.time = sample.time;
  held.duration = sample.duration;
  held.job_id = sample.job_id;
  held.app_id = sample.app_id;
  pack(sample.words, record->words);
  const Nanos lateness = std::max(0ns, now.wall - sample.time - tolerated_skew);
  return record->stale_at = now.steady + 2 * (sample.set->interval + delay) + 1s - lateness;
}

/// After a restart one run ends before the next begins. Two nodes of one name take turns.
void Latest::note_run(ProducerRecord& producer, const Sample& sample, Nanos now) {
  std::vector<Run>& runs = producer.runs;
  const uint64_t id = sample.set->producer.run;
  if (runs.empty() || runs.back().id != id) {
    const auto known =
        std::find_if(runs.begin(), runs.end(), [&](Run run) { return run.id == id; });
    if (known == runs.end()) {
      if (runs.size() == remembered_runs) runs.erase(runs.begin());
      runs.push_back({id, sample.time, sample.time});
    } else {
      const bool overlap = sample.time > runs.back().first && runs.back().last > known->first;
      producer.overlaps = overlap ? producer.overlaps + 1 : 0;
      if (producer.overlaps >= 3) producer.clash_until = now + 1min + 2 * sample.set->interval;
      std::rotate(known, known + 1, runs.end());
    }
  }
  runs.back().last = std::max(runs.back().last, sample.time);
}

bool Latest::is_fresh_and_native(const std::string& producer, const std::string& set) const {
  const auto known = producers_.find(producer);
  if (known == producers_.end() || known->second.runs.empty()) return false;
  const auto record = known->second.sets.find(set);
  return record != known->second.sets.end() && record->second.sample.set->producer.run != 0 &&
         steady_now() < record->second.stale_at;
}

void Latest::for_each(Moment now, const std::function<void(const Sample&, bool)>& visit) const {
  Sample sample;
  for (const auto& [name, producer] : producers_) {
    for (const auto& [set, record] : producer.sets) {
      sample = record.sample;
      unpack(record.words, sample.words);
      visit(sample, now.steady > record.stale_at);
    }
  }
}

std::map<std::string, Latest::Summary> Latest::summaries(Moment now) const {
  std::map<std::string, Summary> all;
  for (const auto& [name, producer] : producers_) {
    Summary summary{.sets = producer.sets.size(), .name_clash = now.steady < producer.clash_until};
    for (const auto& [set, record] : producer.sets) {
      if (now.steady > record.stale_at) ++summary.stale_sets;
    }
    all.emplace_hint(all.end(), name, summary);
  }
  return all;
}

void Latest::forget(Moment now, const std::function<bool(const SetInfo&)>& unwanted) {
  for (auto& [name, producer] : producers_) {
    std::erase_if(producer.sets, [&](const auto& entry) {
      const SetRecord& record = entry.second;
      if (now.steady < record.stale_at + 24h && !unwanted(*record.sample.set)) return false;
      by_declaration_.erase(record.sample.set.get());
      return true;
    });
  }
  std::erase_if(producers_, [](const auto& entry) { return entry.second.sets.empty(); });
}

}  // namespace tessera::pipeline
