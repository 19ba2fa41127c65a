#include "core/pipeline/latest.hpp"

#include <algorithm>

#include "core/journal/segment.hpp"
#include "core/model/runs.hpp"

namespace tessera::pipeline {
namespace {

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

/// In values a second. A set without an interval is taken to come each second.
double load_of(const SetPtr& set) {
  if (!set) return 0;
  return static_cast<double>(journal::weight_of(*set)) /
         to_seconds(set->interval > 0ns ? set->interval : 1s);
}

}  // namespace

Latest::OfferResult Latest::offer(const Sample& sample, const Arrival& arrival, Moment now) {
  // A sporadic sample has no value that lasts, and does not say when the next is due.
  if (sample.set->schema->is_sporadic) {
    Node* known = find_node(sample.set->producer.name);
    return {known != nullptr ? *known : unknown_node_};
  }
  SetRecord& record = record_of(sample.set);
  Node& node = record.producer->node;
  if (node.delay != arrival.delay && !arrival.local) ++routes_version_;
  const Nanos offset_before = node.clock.offset();
  const bool is_backlog = node.note_sample(sample, arrival, now);
  if (node.clock.offset() != offset_before) ++routes_version_;
  if (is_native(sample.set->producer)) {
    node.has_forwarded = true;
    record.native_until = now.steady + lifetime(sample.set->interval, arrival.delay);
  }
  if (!keep(record, sample, is_backlog, now)) return {node};
  return {node, record.stale_at};
}

void Latest::restore(const Sample& sample, Moment now) {
  keep(record_of(sample.set), sample, true, now);
}

void Latest::note_repeat(const Sample& sample, const Arrival& arrival, Moment now) {
  const auto producer = producers_.find(sample.set->producer.name);
  if (!is_native(sample.set->producer) || producer == producers_.end()) return;
  producer->second.node.has_forwarded = true;
  const auto record = producer->second.sets.find(sample.set->name);
  if (record == producer->second.sets.end()) return;
  record->second.native_until = now.steady + lifetime(sample.set->interval, arrival.delay);
}

void Latest::set_rules(SilenceRules rules) {
  rules_ = std::move(rules);
  for (auto& [name, producer] : producers_) apply_rules(name, producer.node);
}

void Latest::apply_rules(const std::string& name, Node& node) const {
  node.silent_after = rules_.silent_after;
  node.is_exempt = rules_.exempt && rules_.exempt->contains(name);
}

Latest::ProducerRecord& Latest::producer_named(const std::string& name) {
  const auto [entry, is_new] = producers_.try_emplace(name);
  if (is_new) {
    apply_rules(name, entry->second.node);
    ++routes_version_;
  }
  return entry->second;
}

Latest::SetRecord& Latest::record_of(const SetPtr& set) {
  if (SetRecord* known = by_declaration_.find(set.get())) return *known;
  ProducerRecord& producer = producer_named(set->producer.name);
  SetRecord& record = producer.sets[set->name];
  record.producer = &producer;
  return record;
}

bool Latest::keep(SetRecord& record, const Sample& sample, bool is_backlog, Moment now) {
  Node& node = record.producer->node;
  Sample& held = record.sample;
  if (held.set && !is_newer(record, sample, is_backlog, now)) return false;
  if (held.set != sample.set) {
    by_declaration_.replace(held.set.get(), sample.set.get(), record);
    node.load += load_of(sample.set) - load_of(held.set);
    held.set = sample.set;
  }
  held.seq = sample.seq;
  held.time = sample.time;
  held.duration = sample.duration;
  held.job_id = sample.job_id;
  held.app_id = sample.app_id;
  if (record.words.use_count() != 1) record.words = std::make_shared<std::vector<uint32_t>>();
  pack(sample.words, *record.words);
  record.clock_offset = node.clock.offset();
  record.stale_at = now.steady + lifetime(sample.set->interval, node.delay);
  // Only a backlog is judged by its stamps, since a live node's clock may be wrong.
  if (is_backlog) {
    const Nanos age = now.wall - sample.time + record.clock_offset;
    record.stale_at -= std::max(0ns, age - NodeClock::tolerance);
  }
  return true;
}

bool Latest::is_newer(const SetRecord& record, const Sample& offered, bool is_backlog, Moment now) {
  const Sample& held = record.sample;
  if (offered.set->epoch == held.set->epoch) return offered.seq > held.seq;
  // Only time orders epochs. If the held sample is from the future, a clock was set back.
  const Nanos held_time = held.time - record.clock_offset;
  return offered.time - record.producer->node.clock.offset() > held_time ||
         held_time > now.wall + NodeClock::tolerance ||
         (!is_backlog && now.steady > record.stale_at);
}

bool Latest::is_stale(const SetRecord& record, Nanos now) {
  return now > record.stale_at || record.producer->node.state(now) != Node::State::reporting;
}

bool Latest::comes_natively(const std::string& producer, const std::string& set) const {
  const auto known = producers_.find(producer);
  if (known == producers_.end()) return false;
  const auto record = known->second.sets.find(set);
  return record != known->second.sets.end() && steady_now() < record->second.native_until;
}

void Latest::for_each(Moment now, const std::function<void(const Entry&)>& visit) const {
  Sample sample;
  for (const auto& [name, producer] : producers_) {
    for (const auto& [set, record] : producer.sets) {
      sample = record.sample;
      unpack(*record.words, sample.words);
      visit({sample, is_stale(record, now.steady), record.clock_offset.count()});
    }
  }
}

std::vector<Latest::Snapshot> Latest::remote_snapshots() const {
  std::vector<Snapshot> snapshots;
  for (const auto& [name, producer] : producers_) {
    if (producer.node.is_local) continue;
    for (const auto& [set, record] : producer.sets)
      snapshots.push_back({record.sample, record.words});
  }
  return snapshots;
}

void Latest::Snapshot::unpack_into(Sample& sample) const {
  sample = head;
  unpack(*packed_words, sample.words);
}

void Latest::for_each_node(
    const std::function<void(const std::string&, const Node&)>& visit) const {
  for (const auto& [name, producer] : producers_) visit(name, producer.node);
}

std::map<std::string, Latest::Summary> Latest::summaries(Moment now) const {
  std::map<std::string, Summary> all;
  for (const auto& [name, producer] : producers_) {
    Summary summary{.node = &producer.node, .sets = producer.sets.size()};
    for (const auto& [set, record] : producer.sets) {
      if (is_stale(record, now.steady)) ++summary.stale_sets;
    }
    all.emplace_hint(all.end(), name, summary);
  }
  return all;
}

Node* Latest::find_node(const std::string& name) {
  const auto found = producers_.find(name);
  return found != producers_.end() ? &found->second.node : nullptr;
}

template <class Unwanted>
void Latest::drop_sets(ProducerRecord& producer, Unwanted unwanted) {
  std::erase_if(producer.sets, [&](const auto& entry) {
    const SetRecord& record = entry.second;
    if (!unwanted(record)) return false;
    producer.node.load -= load_of(record.sample.set);
    by_declaration_.erase(record.sample.set.get());
    return true;
  });
}

void Latest::note_partner_expects(const std::string& name, Nanos due, Nanos now) {
  if (now - due > rules_.silent_after) return;
  const bool is_new = !producers_.contains(name);
  ProducerRecord& producer = producer_named(name);
  Node& node = producer.node;
  if (!is_new && (!node.is_overdue(now) || due <= node.due)) return;
  node.due = due;
  node.last_heard = std::min(due - node.interval - node.delay, now);
  node.has_moved = true;
  node.clock.set(0ns);
  drop_sets(producer, [](const SetRecord&) { return true; });
}

void Latest::forget_sets(Moment now, const std::function<bool(const SetInfo&)>& unwanted) {
  for (auto entry = producers_.begin(); entry != producers_.end();) {
    ProducerRecord& producer = entry->second;
    const Node& node = producer.node;
    const bool is_gone =
        node.state(now.steady) == Node::State::exempt && now.steady - node.due > 24h;
    drop_sets(producer, [&](const SetRecord& record) {
      const bool outlived = node.heard_since_start && node.last_heard > record.stale_at + 24h;
      return is_gone || outlived || unwanted(*record.sample.set);
    });
    entry = is_gone ? producers_.erase(entry) : std::next(entry);
  }
}

std::vector<std::string> Latest::forget_nodes(const NodeFilter& is_gone) {
  std::vector<std::string> names;
  for (auto entry = producers_.begin(); entry != producers_.end();) {
    if (entry->second.node.is_local || !is_gone(entry->first, entry->second.node)) {
      ++entry;
      continue;
    }
    drop_sets(entry->second, [](const SetRecord&) { return true; });
    names.push_back(entry->first);
    entry = producers_.erase(entry);
  }
  return names;
}

}  // namespace tessera::pipeline
