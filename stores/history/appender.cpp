#include "stores/history/appender.hpp"

#include <tessera/context.hpp>

#include "analysis/node_rollups.hpp"
#include "stores/history/head.hpp"

namespace tessera::history {
namespace {

constexpr size_t most_kept_layouts = 4096;
/// An ended set's last sample is kept this long after the next was due.
constexpr Nanos forget_after = 10min;

}  // namespace

Period Appender::Set::follow(const Sample& sample) {
  const Sample& last = link.last;
  const bool is_next = last.set && last.set->epoch == sample.set->epoch &&
                       last.seq + 1 == sample.seq && last.time < sample.time &&
                       last.time > sample.time - longest_interval;
  // After two regular intervals in a row, this sample cannot change whether the earlier rates are
  // valid, so the earlier rollups stay up to date.
  const bool is_past_settled = is_next && even_waits >= 2;
  if (is_next) {
    const Nanos wait = sample.time - last.time;
    even_waits = waits[1] > 0ns && analysis::is_like_both(wait, waits[0], waits[1])
                     ? std::min(even_waits + 1, 2)
                     : 0;
    waits = {wait, waits[0], waits[1], waits[2]};
  } else {
    even_waits = 0;
    waits = {};
  }
  // After a hole, the interval is still what it was.
  if (is_next || !last.set || last.set->epoch != sample.set->epoch) {
    IntervalEstimate estimate;
    for (const Nanos wait : waits) estimate.add(wait);
    interval = estimate.get(sample.set->interval);
  }
  Period affected = analysis::rollups_affected(sample.time, interval.value_or(hour));
  if (is_past_settled) affected.since = sample.time;
  return affected;
}

void Appender::add(Sample sample) {
  if (!all_time.contains(sample.time))
    throw Rejected(fmt::format("a sample's time, {} ns, is out of range", sample.time.count()));
  NodeEntry& node = *nodes_.try_emplace(sample.set->producer.name).first;
  if (node.second.waiting.empty()) with_samples_.push_back(&node);
  waiting_bytes_ += static_cast<int64_t>(sizeof sample + sample.words.size() * sizeof(uint64_t));
  node.second.waiting.push_back(std::move(sample));
  if (waiting_bytes_ >= buffer_bytes_) commit();
}

void Appender::commit(const std::function<void()>& also) {
  if (head_.was_moved()) fail("{} was moved or deleted", head_.database().path());
  head_.in_transaction([&] {
    now_ = clock_.now();
    LayoutChanges layouts;
    for (NodeEntry* node : with_samples_) store(node->first, node->second, layouts);
    layouts.save(head_.database());
    write_state(head_, clock_state, clock_.save());
    if (also) also();
  });
  with_samples_.clear();
  waiting_bytes_ = 0;
}

void Appender::store(const std::string& name, Node& node, LayoutChanges& layouts) {
  Chain& chain = node.chain;
  // The sealer may have taken the chain meanwhile.
  if (chain.number != 0 &&
      head_.query("SELECT last_row FROM chains WHERE slot = ? AND node = ? AND first_row = ?",
                  chain.start.count(), name, chain.first_row)
              .number() != chain.last_row) {
    chain = {};
  }
  std::vector<Sample> samples = std::exchange(node.waiting, {});
  const Nanos latest = samples.back().time;
  const auto by_slot = [](const Sample& one, const Sample& other) {
    return start_of_step(one.time, slot) < start_of_step(other.time, slot);
  };
  if (!std::is_sorted(samples.begin(), samples.end(), by_slot))
    std::stable_sort(samples.begin(), samples.end(), by_slot);
  for (Sample& sample : samples) {
    const Nanos start = start_of_step(sample.time, slot);
    // A sample without cells takes memory too.
    const size_t cells = sample.set->cell_count() + 16;
    if (chain.number == 0 || chain.start != start || chain.cells + cells > most_chain_cells) {
      end_row(name, chain);
      chain = {.number = ++chains_, .start = start};
    }
    chain.cells += cells;
    append(node, std::move(sample), layouts);
  }
  end_row(name, chain);
  head_.query("INSERT OR REPLACE INTO nodes VALUES (?, ?)", name, latest.count()).run();
}

void Appender::append(Node& node, Sample sample, LayoutChanges& layouts) {
  Chain& chain = node.chain;
  Set& set = node.sets[sample.set->name];
  const SchemaPtr& schema = sample.set->schema;
  const bool has_new_layout = !set.link.last.set || set.link.last.set->schema != schema;
  if (has_new_layout) {
    if (layouts_.size() >= most_kept_layouts) layouts_.clear();
    const auto [entry, is_new] = layouts_.try_emplace(schema);
    if (is_new) {
      entry->second = {
          hash_of(*schema),
          !analysis::source_metrics(analysis::figures_matching({}), schema->name).empty()};
    }
    set.layout = entry->second.hash;
    set.feeds_figures = entry->second.feeds_figures;
  }
  const Period moment{sample.time, sample.time + 1ns};
  layouts.add(set.layout, schema, schema->name, moment, 1);

  const Period affected = set.follow(sample);
  hours_ = hours_.joined(affected);
  if (set.feeds_figures)
    slots_ = slots_.joined(affected.within({sample.time - hour, sample.time + hour}));
  if (set.values == 0) set.first_seen = now_;
  set.seen = now_;
  set.values += sample.set->cell_count();

  const bool is_first = std::exchange(set.link.chain, chain.number) != chain.number;
  if (is_first) set.link.index = chain.sets++;
  if (is_first || has_new_layout) {
    const std::string tag = tag_of(schema->name);
    if (chain.schemas.find(tag) == std::string::npos) chain.schemas += tag;
  }
  append_to_chain(std::move(sample), set.layout, set.interval.value_or(hour), set.link, is_first,
                  row_);
  chain.period = chain.period.joined(moment);
  // If the interval is unknown, the previous sample may be up to longest_interval earlier.
  const bool is_unknown = !set.interval && set.link.last.seq > 1;
  chain.interval = std::max(chain.interval, is_unknown ? longest_interval : set.link.interval);
}

void Appender::end_row(const std::string& name, Chain& chain) {
  if (row_.empty()) return;
  head_
      .query("INSERT INTO fresh VALUES (NULL, ?, ?, ?)", chain.last_row,
             checksum_of(name, chain.last_row, row_), sqlite::Blob{row_})
      .run();
  row_.clear();
  chain.last_row = sqlite3_last_insert_rowid(head_.database().get());
  if (chain.first_row == 0) chain.first_row = chain.last_row;
  head_
      .query("INSERT OR REPLACE INTO chains VALUES (?, ?, ?, ?, ?, ?, ?, ?)", chain.start.count(),
             name, chain.first_row, chain.last_row, chain.period.since.count(),
             chain.period.until.count(), chain.interval.count(), sqlite::Blob{chain.schemas})
      .run();
  mark(name, hour, std::exchange(hours_, no_period), chain.last_row);
  mark(name, slot, std::exchange(slots_, no_period), chain.last_row);
}

void Appender::mark(const std::string& name, Nanos length, Period period, int64_t row) {
  if (period.is_empty()) return;
  for (Nanos start = start_of_step(period.since, length); start < period.until; start += length) {
    head_
        .query(
            "INSERT INTO pending VALUES (?1, ?2, ?3, ?4, ?5, ?5) ON CONFLICT (length, start, node) "
            "DO UPDATE SET last_row = ?4, last_marked_ns = ?5",
            length.count(), start.count(), name, row, now_.count())
        .run();
  }
}

void Appender::forget_ended_sets() {
  const Nanos now = clock_.now();
  for (auto& [name, node] : nodes_) {
    std::erase_if(node.sets, [&](const auto& entry) {
      return entry.second.seen + entry.second.interval.value_or(hour) + forget_after < now;
    });
  }
  std::erase_if(nodes_, [](const NodeEntry& node) {
    return node.second.sets.empty() && node.second.waiting.empty();
  });
}

double Appender::values_per_second() const {
  const Nanos now = clock_.now();
  double values = 0;
  for (const auto& [name, node] : nodes_) {
    for (const auto& [set_name, set] : node.sets) {
      const SetInfo& info = *set.link.last.set;
      if (info.schema->is_sporadic) {
        // Events come in bursts, and the waits within one say nothing of their rate.
        values +=
            static_cast<double>(set.values) / to_seconds(std::max(now - set.first_seen, hour));
        continue;
      }
      const Nanos interval = info.interval > 0ns ? info.interval : set.interval.value_or(hour);
      values += static_cast<double>(info.cell_count()) / to_seconds(interval);
    }
  }
  return values;
}

}  // namespace tessera::history
