#include "stores/history/hour_rewrite.hpp"

#include "core/journal/seq_ranges.hpp"
#include "stores/history/node_samples.hpp"
#include "stores/history/rollup_block.hpp"

namespace tessera::history {
namespace {

using analysis::figures_matching;
using Rolled = analysis::NodeRollups::Result;

/// Which samples some rollups stand for.
class Coverage {
 public:
  explicit Coverage(const Rolled& rolled) {
    for (const auto& [set, rollups] : rolled.sets) {
      for (const Rollup& rollup : rollups)
        ranges_[{set, rollup.set->epoch}].add(rollup.first_seq, rollup.last_seq);
    }
  }

  bool has(const SetInfo& set, uint64_t first, uint64_t last) const {
    const auto found = ranges_.find({set.name, set.epoch});
    if (found == ranges_.end()) return false;
    const auto& ranges = found->second.ranges();
    const auto range = std::partition_point(ranges.begin(), ranges.end(),
                                            [&](const auto& one) { return one.last < last; });
    return range != ranges.end() && range->first <= first;
  }

  bool has_all(const Rolled& rolled) const {
    return std::all_of(rolled.sets.begin(), rolled.sets.end(), [&](const auto& entry) {
      return std::all_of(entry.second.begin(), entry.second.end(), [&](const Rollup& rollup) {
        return has(*rollup.set, rollup.first_seq, rollup.last_seq);
      });
    });
  }

 private:
  std::map<std::pair<std::string, uint64_t>, journal::SeqRanges> ranges_;
};

/// Whether one has a rate from a sample before the first that is left of its set.
bool has_rate_from_before(const Rolled& old, const FirstSeqs& first_seqs) {
  return std::ranges::any_of(old.sets, [&](const auto& entry) {
    return std::ranges::any_of(entry.second, [&](const Rollup& rollup) {
      const auto first = first_seqs.find({entry.first, rollup.set->epoch});
      return rollup.has_rates() && first != first_seqs.end() && first->second == rollup.first_seq;
    });
  });
}

Rolled hourly(const Rolled& rolled) {
  Rolled coarse{{}, analysis::coarsened_figures(rolled.figures)};
  for (const auto& [set, rollups] : rolled.sets) coarse.sets[set] = analysis::coarsened(rollups);
  return coarse;
}

/// A figure from only some of its sources would be wrong, so older ones stay as they are.
void add_later(Rolled& rolled, Rolled more) {
  for (auto& [set, rollups] : more.sets)
    std::move(rollups.begin(), rollups.end(), std::back_inserter(rolled.sets[set]));
  std::erase_if(more.figures, [&](const Rollup& later) {
    return std::any_of(rolled.figures.begin(), rolled.figures.end(), [&](const Rollup& older) {
      return later.first_time <= older.last_time && older.first_time <= later.last_time;
    });
  });
  std::move(more.figures.begin(), more.figures.end(), std::back_inserter(rolled.figures));
}

std::vector<Block> blocks_of(const Rolled& rolled) {
  std::vector<Block> blocks;
  for (const auto& [set, rollups] : rolled.sets) code_rollups(rollups, false, blocks);
  code_rollups(rolled.figures, true, blocks);
  return blocks;
}

/// The samples of one set on their way into blocks.
struct SetBlocks {
  /// Also for the samples around the hour.
  void see(const Sample& sample) {
    if (sample.seq == last_seq + 1 && last_seq != 0) estimate.add(sample.time - last_time);
    last_seq = sample.seq;
    last_time = sample.time;
  }

  BlockBuilder builder;
  IntervalEstimate estimate;
  uint64_t last_seq = 0;
  Nanos last_time{};
};

Block finish_block(SetBlocks& blocks) {
  BlockBuilder& builder = blocks.builder;
  const auto& samples = builder.samples();
  const SetPtr set = samples.back()->set;
  const BlockInfo info{start_of_step(samples[0]->time, hour),
                       set->producer.name,
                       set->schema->name,
                       hash_of(*set->schema),
                       {samples[0]->time, samples.back()->time + 1ns},
                       blocks.estimate.get(set->interval).value_or(longest_interval),
                       std::ssize(samples)};
  return {info, set->schema, builder.finish(cells_of_steady_sum(*set->schema))};
}

std::optional<Projection> if_source_of_figures(const SchemaPtr& layout) {
  if (analysis::source_metrics(figures_matching({}), layout->name).empty()) return std::nullopt;
  return Projection::whole(layout);
}

Wanted around(Projections& projections, Period period) {
  return {projections.lookup(), {}, [period](Nanos interval) {
            return analysis::samples_needed(period, interval);
          }};
}

}  // namespace

Rewriter::Rewriter(Snapshot& snapshot)
    : snapshot_(snapshot),
      whole_(snapshot, Projection::whole),
      of_sources_(snapshot, if_source_of_figures),
      of_all_(true, figures_matching({})),
      of_figures_(false, figures_matching({})) {}

Rolled Rewriter::roll(const std::vector<Part>& parts, Period period,
                      const std::function<bool(const std::shared_ptr<const Sample>&)>& see,
                      std::vector<Part>& damaged) {
  of_all_.begin(period);
  damaged = merge_parts(snapshot_, parts, around(whole_, period), [&](Sample& sample) {
    auto shared = std::make_shared<const Sample>(std::move(sample));
    if (see(shared)) of_all_.add(std::move(shared));
    return true;
  });
  return of_all_.finish();
}

std::array<Replacement, 3> Rewriter::rewrite_hour(const std::string& node, Nanos start,
                                                  size_t& values) {
  const Period period{start, start + hour};
  const std::vector<Part> parts = parts_around(snapshot_, node, period);
  const bool has_fresh = std::any_of(parts.begin(), parts.end(), [&](const Part& part) {
    return part.first_row != 0 && part.hour == start;
  });
  Replacement raw;
  std::map<std::string, SetBlocks> sets;
  FirstSeqs first_seqs;
  const auto keep = [&](const std::shared_ptr<const Sample>& sample) {
    SetBlocks& set = sets[sample->set->name];
    if (sample->seq != set.last_seq + 1 || set.last_seq == 0)
      first_seqs.try_emplace({sample->set->name, sample->set->epoch}, sample->seq);
    set.see(*sample);
    if (!has_fresh || !period.contains(sample->time)) return true;
    if (!set.builder.takes(*sample)) raw.blocks.push_back(finish_block(set));
    set.builder.add(sample);
    values += sample->set->cell_count();
    return true;
  };
  std::vector<Part> damaged;
  const Rolled rolled = roll(parts, period, keep, damaged);
  for (auto& [name, set] : sets) {
    if (!set.builder.is_empty()) raw.blocks.push_back(finish_block(set));
  }
  // A damaged block stays, so that readers go on saying what is missing.
  std::copy_if(parts.begin(), parts.end(), std::back_inserter(raw.old), [&](const Part& part) {
    return has_fresh && part.first_row == 0 && part.hour == start &&
           std::none_of(damaged.begin(), damaged.end(), [&](const Part& one) {
             return one.file == part.file && one.id == part.id;
           });
  });
  return {std::move(raw),
          replace_rollups(Tier::five_minutes, node, parts, period, rolled, first_seqs),
          replace_rollups(Tier::hourly, node, parts, period, hourly(rolled), first_seqs)};
}

Replacement Rewriter::replace_rollups(Tier tier, const std::string& node,
                                      const std::vector<Part>& parts, Period period,
                                      const Rolled& rolled, const FirstSeqs& first_seqs) {
  Replacement replacement{snapshot_.blocks(tier, node, period)};
  Rolled old;
  for (const Part& block : replacement.old) {
    std::vector<Rollup> rollups;
    snapshot_.decode(block, {whole_.lookup()}, rollups);
    for (Rollup& rollup : rollups)
      (block.schema == figures_key ? old.figures : old.sets[rollup.set->name])
          .push_back(std::move(rollup));
  }
  if (Coverage(rolled).has_all(old) && !has_rate_from_before(old, first_seqs)) {
    replacement.blocks = blocks_of(rolled);
    return replacement;
  }

  // Some of the samples have been deleted or damaged, so their rollups cannot be made again.
  const Coverage known(old);
  std::vector<Part> damaged;
  const Rolled more = roll(
      parts, period,
      [&](const auto& sample) { return !known.has(*sample->set, sample->seq, sample->seq); },
      damaged);
  add_later(old, tier == Tier::hourly ? hourly(more) : more);
  replacement.blocks = blocks_of(old);
  for (Block& block : replacement.blocks) block.outlives_samples = true;
  return replacement;
}

std::vector<Block> Rewriter::figures_of_slot(const std::string& node, Nanos start) {
  const Period period{start, start + slot};
  of_figures_.begin(period);
  merge_parts(snapshot_, parts_around(snapshot_, node, period), around(of_sources_, period),
              [&](Sample& sample) {
                of_figures_.add(std::make_shared<const Sample>(std::move(sample)));
                return true;
              });
  return blocks_of(of_figures_.finish());
}

}  // namespace tessera::history
