#include "analysis/figure_reader.hpp"

#include <algorithm>
#include <utility>

#include "analysis/intervals.hpp"
#include "core/base/text.hpp"
#include "core/config/host_names.hpp"

namespace tessera::analysis {
namespace {

/// The window of time that is read at once doubles while it holds fewer than half of this many
/// samples, and halves when it holds more than this many.
constexpr size_t readings_in_a_window = 200'000;
/// A rate needs the sample before it, and two waits on either side to rule out a clock's step.
constexpr int waits_in_a_margin = 5;
/// How far back a node's earlier samples are looked for, where a window does not show its interval.
constexpr Nanos time_to_find_interval = 2h;
constexpr Nanos longest_interval = 24h;

Period widened(Period period, Nanos margin) {
  return {period.since - margin, period.until + margin};
}

/// In the order of time, with one sample for a node's values of one moment.
std::vector<Sample> samples_of(std::vector<FigureStream::Value> values, const SchemaPtr& schema) {
  const auto key = [](const FigureStream::Value& value) {
    return std::tie(value.time, value.source->producer.name, value.job_id);
  };
  std::sort(values.begin(), values.end(),
            [&](const auto& one, const auto& other) { return key(one) < key(other); });
  std::vector<Sample> samples;
  std::map<std::string_view, SetPtr> sets;
  for (size_t i = 0; i < values.size(); ++i) {
    const FigureStream::Value& value = values[i];
    if (i == 0 || key(value) != key(values[i - 1]) || samples.back().cells().has(value.figure)) {
      const Producer& node = value.source->producer;
      SetPtr& set = sets[node.name];
      if (!set || set->producer != node) set = set_of_figures(node, schema);
      samples.push_back({.seq = 1, .time = value.time, .job_id = value.job_id});
      samples.back().reset(set);
    }
    tessera_set cells = samples.back().writable();
    tessera_put(&cells, value.figure, std::bit_cast<uint64_t>(value.value));
  }
  return samples;
}

/// Nothing if several sources read the schema, since each may need other things of its rows.
std::optional<RowSum> row_sum_for(const std::vector<const Figure*>& chosen,
                                  const std::string& schema) {
  std::vector<const Source*> readers;
  for (const Figure* figure : chosen) {
    for (const Source& source : figure->sources) {
      if (source.reads(schema)) readers.push_back(&source);
    }
  }
  return readers.size() == 1 ? readers[0]->row_sum : std::nullopt;
}

}  // namespace

const std::vector<SchemaSummary>& FigureReader::stored_schemas() {
  if (!stored_) stored_ = store_.schemas();
  return *stored_;
}

bool FigureReader::computes(const std::string& schema) {
  return schema == figures_schema &&
         std::none_of(stored_schemas().begin(), stored_schemas().end(),
                      [&](const SchemaSummary& stored) { return stored.name == schema; });
}

std::vector<SchemaSummary> FigureReader::schemas() {
  std::vector<SchemaSummary> all = stored_schemas();
  if (!computes(figures_schema)) return all;
  const Plan plan = plan_sources({});
  SchemaSummary summary{figures_schema, schema_of(plan.chosen).metrics};
  if (!plan.sources.empty()) {
    summary.first = plan.stored.since;
    summary.last = plan.stored.until - 1ns;
  }
  all.insert(
      std::partition_point(all.begin(), all.end(),
                           [&](const SchemaSummary& one) { return one.name < summary.name; }),
      summary);
  return all;
}

FigureReader::Plan FigureReader::plan_sources(const Selection& selection) {
  Plan plan{figures_matching(selection.metrics == no_metrics() ? std::vector<std::string>()
                                                               : selection.metrics)};
  for (const SchemaSummary& schema : stored_schemas()) {
    Selection wanted{.schema = schema.name,
                     .period = selection.period,
                     .nodes = selection.nodes,
                     .metrics = source_metrics(plan.chosen, schema.name),
                     .row_sum = row_sum_for(plan.chosen, schema.name)};
    const auto is_wanted = [&](const Metric& one) { return matches_any(wanted.metrics, one.name); };
    if (!schema.first || !schema.last ||
        (std::none_of(schema.metrics.begin(), schema.metrics.end(), is_wanted) &&
         std::none_of(schema.row_metrics.begin(), schema.row_metrics.end(), is_wanted))) {
      continue;
    }
    plan.sources.push_back(std::move(wanted));
    plan.stored = {std::min(plan.stored.since, *schema.first),
                   std::max(plan.stored.until, *schema.last + 1ns)};
  }
  return plan;
}

FigureReader::Plan FigureReader::plan_for(const Selection& selection) {
  Plan plan = plan_sources(selection);
  std::vector<Nanos> intervals;
  for (Selection source : plan.sources) {
    source.newest_first = selection.newest_first;
    for (const Nanos interval : find_intervals(store_, source)) intervals.push_back(interval);
  }
  if (intervals.empty()) return plan;
  const auto [shortest, longest] = std::minmax_element(intervals.begin(), intervals.end());
  plan.tick = *shortest;
  plan.longest = *longest;
  return plan;
}

std::optional<Nanos> FigureReader::find_next(const Plan& plan, Period period, bool newest_first) {
  std::optional<Nanos> found;
  for (Selection source : plan.sources) {
    source.period = period;
    source.metrics = no_metrics();
    source.newest_first = newest_first;
    store_.read(source, {[&](const Sample& sample) {
                  found = sample.time;
                  // The other sources matter only if they have a nearer sample.
                  (newest_first ? period.since : period.until) = sample.time;
                  return false;
                }});
  }
  return found;
}

Nanos FigureReader::Plan::margin_for(Nanos interval) const {
  return waits_in_a_margin * interval + std::min(50 * tick, time_held(assumed_interval));
}

FigureReader::Yield FigureReader::read_source(const Selection& source, FigureStream& stream) {
  Yield yield;
  const auto keep = [&](const std::vector<SamplePair>& pairs) {
    for (const SamplePair& pair : pairs) {
      if (auto reading = stream.reading_of(pair)) yield.readings.push_back(std::move(*reading));
    }
  };
  PairStream pairs;
  store_.read(source, {[&](Sample& sample) {
                yield.paces.add(sample.set->producer.name, sample.set->name, sample.time);
                keep(pairs.add(std::move(sample)));
                return true;
              }});
  keep(pairs.finish());
  return yield;
}

Paces::Slow FigureReader::find_slow(const Plan& plan, const Selection& source,
                                    const std::set<std::string>& nodes, Paces& paces) {
  const Selection earlier{.schema = source.schema,
                          .period = plan.stored.within(
                              {source.period.since - time_to_find_interval, source.period.since}),
                          .nodes = host_list_of(paces.unknown_among(nodes)),
                          .metrics = no_metrics(),
                          .newest_first = true};
  const auto note = [&](const SampleHead& head) {
    paces.add(head.producer, head.set, head.time);
    return false;
  };
  if (earlier.nodes && !earlier.period.is_empty())
    store_.read(earlier, {.take = [](Sample&) { return true; }, .wants = note});
  return paces.slower_than(plan.margin_for(plan.longest) / waits_in_a_margin);
}

std::vector<FigureStream::Reading> FigureReader::read_sources(const Plan& plan,
                                                              FigureStream& stream, Period window) {
  std::vector<std::pair<Selection, Yield>> yields;
  std::set<std::string> nodes;
  for (Selection source : plan.sources) {
    source.period = widened(window, plan.margin_for(plan.longest));
    yields.emplace_back(source, read_source(source, stream)).second.paces.add_nodes_to(nodes);
  }

  std::vector<FigureStream::Reading> readings;
  for (auto& [source, yield] : yields) {
    // A set that is slower than those of the plan would lack its rates, or be left out of a sum.
    const Paces::Slow slow = find_slow(plan, source, nodes, yield.paces);
    source.nodes = host_list_of(slow.nodes);
    if (source.nodes) {
      std::erase_if(yield.readings, [&](const FigureStream::Reading& reading) {
        return std::ranges::binary_search(slow.nodes, reading.set->producer.name);
      });
      source.period = widened(window, plan.margin_for(std::min(slow.longest, longest_interval)));
      std::ranges::move(read_source(source, stream).readings, std::back_inserter(readings));
    }
    std::ranges::move(std::exchange(yield.readings, {}), std::back_inserter(readings));
  }
  std::ranges::stable_sort(readings, {}, &FigureStream::Reading::time);
  return readings;
}

void FigureReader::read(const Selection& selection, const Visitor& visitor) {
  if (!computes(selection.schema)) return store_.read(selection, visitor);
  if (!selection.sets.empty() && !matches_any(selection.sets, figures_schema)) return;
  const Plan plan = plan_for(selection);
  FigureStream stream(plan.chosen);
  const SchemaPtr schema = share_schema(schema_of(plan.chosen));
  const Period whole = selection.period.within(plan.stored);
  const Nanos margin = plan.margin_for(plan.longest);
  const bool backwards = selection.newest_first;
  Nanos length = 2 * margin;
  for (Period left = whole; left.since < left.until;) {
    const std::optional<Nanos> next = find_next(plan, left, backwards);
    if (!next) return;
    const Period window = backwards ? Period{std::max(*next - length, left.since), *next + 1ns}
                                    : Period{*next, std::min(*next + length, left.until)};
    auto readings = read_sources(plan, stream, window);
    std::vector<FigureStream::Value> values;
    for (FigureStream::Reading& reading : readings) stream.add(std::move(reading), values);
    stream.finish(values);
    std::vector<Sample> samples = samples_of(std::move(values), schema);
    if (backwards) std::reverse(samples.begin(), samples.end());
    for (Sample& sample : samples) {
      if (!window.contains(sample.time)) continue;
      const SampleHead head{
          sample.set->producer.name, figures_schema, sample.time, sample.job_id, "0", sample.seq};
      if ((!visitor.wants || visitor.wants(head)) && !visitor.take(sample)) return;
    }
    left = backwards ? Period{left.since, window.since} : Period{window.until, left.until};
    if (visitor.progress)
      visitor.progress(1 -
                       to_seconds(left.until - left.since) / to_seconds(whole.until - whole.since));
    if (readings.size() < readings_in_a_window / 2 || length < 8 * margin)
      length = std::min<Nanos>(2 * length, 2048 * margin);
    if (readings.size() > readings_in_a_window && length > 8 * margin) length /= 2;
  }
}

}  // namespace tessera::analysis
