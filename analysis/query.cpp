#include "analysis/query.hpp"

#include <algorithm>
#include <deque>

#include <tessera/events.hpp>

#include "analysis/deleted.hpp"
#include "analysis/downsampler.hpp"
#include "analysis/events.hpp"
#include "analysis/figure_reader.hpp"
#include "analysis/intervals.hpp"
#include "analysis/jobs/reader.hpp"
#include "analysis/present.hpp"
#include "analysis/rollup.hpp"
#include "analysis/schemas.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace tessera::analysis {
namespace {

/// Gives `sink` at most the query's limit of samples, in the selection's order. Returns how many.
int64_t read_derived(Reader& reader, const Query& query, Answer& answer,
                     const std::function<void(Sample&)>& sink) {
  int64_t count = 0;
  const auto emit = [&](Sample& sample) {
    if (count == query.limit) return false;
    sink(sample);
    return ++count < query.limit;
  };
  const auto progress = [&](double share) { answer.progress(share); };
  std::optional<Downsampler> steps;
  if (query.step) {
    const Steps wanted{*query.step, query.rate, query.statistic};
    if (reader.read_steps(query.selection, wanted, {.take = emit, .progress = progress}))
      return count;
    steps.emplace(wanted);
  }
  const std::optional<std::string> deleted = check_raw_samples(reader, query.selection.period);

  const bool newest_first = query.selection.newest_first;
  const auto emit_step = [&](std::vector<Sample> samples) {
    if (newest_first) std::reverse(samples.begin(), samples.end());
    for (Sample& sample : samples) emit(sample);
  };
  const auto take = [&](Sample sample) {
    steps ? emit_step(steps->add(sample)) : void(emit(sample));
  };
  PairStream pairs(newest_first);
  Rates rates;
  const auto take_rates = [&](const std::vector<SamplePair>& judged) {
    for (const SamplePair& pair : judged) {
      if (pair.earlier) take(rates.of(pair));
    }
  };
  const auto take_stored = [&](Sample& stored) {
    query.rate ? take_rates(pairs.add(std::move(stored))) : take(std::move(stored));
    return count < query.limit;
  };
  reader.read(query.selection, {.take = take_stored, .progress = progress});
  take_rates(pairs.finish());
  if (steps) emit_step(steps->finish());
  if (deleted && (!newest_first || count < query.limit)) answer.note(*deleted);
  return count;
}

/// The last samples, oldest first. Those from `future` on, where a wrong clock has put them, count
/// only if there are too few others.
std::deque<Sample> read_last(Reader& reader, const SchemaSummary& schema, Query query, Nanos future,
                             Answer& answer) {
  Period& period = query.selection.period;
  const Nanos until = period.until;
  const bool is_split = future > period.since && future < until;

  std::deque<Sample> samples;
  if (is_split) period.until = future;
  query.limit -= read_derived(reader, query, answer,
                              [&](Sample& sample) { samples.push_front(std::move(sample)); });
  if (!is_split) return samples;
  if (query.limit == 0) {
    answer.note(fmt::format(
        "schema '{}' also has samples with times up to {}, from a clock that is or was ahead; "
        "--since now gives those",
        schema.name, format_time(schema.last.value_or(future))));
    return samples;
  }
  const ptrdiff_t present_count = std::ssize(samples);
  period = {future, until};
  read_derived(reader, query, answer,
               [&](Sample& sample) { samples.push_back(std::move(sample)); });
  std::reverse(samples.begin() + present_count, samples.end());
  return samples;
}

/// Says what there is, since a wrong time zone or node name also finds nothing.
std::string explain_empty(const SchemaSummary& schema) {
  if (!schema.first || !schema.last) return fmt::format("schema '{}' has no samples", schema.name);
  return fmt::format("no sample matches; schema '{}' has samples from {} to {}", schema.name,
                     format_time(*schema.first), format_time(*schema.last));
}

void note_unknown_kinds(const SchemaSummary& schema, const Selection& selection, Answer& answer) {
  constexpr size_t most_named = 8;
  std::vector<std::string> names = metrics_of_unknown_kind(schema, selection);
  if (names.empty()) return;
  if (names.size() > most_named) {
    names[most_named] = fmt::format("and {} more", names.size() - most_named);
    names.resize(most_named + 1);
  }
  answer.note(fmt::format(
      "no rate is given for {}, since nothing says which are counters; for a set that is pulled "
      "from LDMS, name those in the collector's ldms.pull.counters",
      join(names, ", ")));
}

/// Gives the last sample of each set, by producer and set.
void read_latest(Reader& reader, const SchemaSummary& schema, Query query, Answer& answer,
                 const std::function<void(Sample&)>& take) {
  constexpr Nanos usual_period = 5min;
  Period& period = query.selection.period;
  if (!schema.last) return;
  if (period.since == Nanos::min()) {
    const Nanos end = std::min({*schema.last, period.until, wall_now()});
    Nanos length = usual_period;
    if (query.rate) {
      // A rate needs the sample before, however slow its set is.
      Selection newest = query.selection;
      newest.period.until = end + 1ns;
      newest.newest_first = true;
      for (const Nanos interval : find_intervals(reader, newest))
        length = std::max(length, usual_period + 2 * interval);
    }
    period.since = query.step ? start_of_step(end - length, *query.step) : end - length;
  }
  std::map<std::pair<std::string, std::string>, Sample> latest;
  read_derived(reader, query, answer, [&](Sample& sample) {
    Sample& kept = latest[{sample.set->producer.name, sample.set->name}];
    kept = std::move(sample);
  });
  for (auto& [set, sample] : latest) take(sample);
}

}  // namespace

void run_query(Reader& store, Query query, Answer& answer) {
  Selection& selection = query.selection;
  EventReader with_events(store);
  JobReader of_job(selection.schema == events_schema_name ? with_events : store, query.job,
                   selection);
  FigureReader with_figures(of_job);
  const SchemaSummary schema = find_schema(with_figures.schemas(), selection.schema);
  check_patterns(schema, selection);
  if (schema.name == events_schema_name && (query.rate || query.step))
    throw UsageError("events have no rates, and --every would drop most of them");
  const bool is_computed = with_figures.computes(schema.name);
  if (is_computed) {
    query.rate = false;  // they are rates already
    if (!query.step) query.step = with_figures.shortest_interval(selection);
  }
  if (query.rate) note_unknown_kinds(schema, selection, answer);

  bool found_any = false;
  const auto take = [&](Sample& sample) {
    found_any = true;
    if (is_computed) sample.seq = static_cast<uint64_t>(sample.time / *query.step) + 1;
    answer.take(sample);
  };
  if (query.only_latest) {
    read_latest(with_figures, schema, query, answer, take);
  } else if (selection.newest_first) {
    Nanos future = Nanos::max();
    if (selection.period.until == Nanos::max()) {
      FigureReader of_all_jobs(selection.schema == events_schema_name ? with_events : store);
      future = start_of_future(of_all_jobs, schema);
    }
    for (Sample& sample : read_last(with_figures, schema, query, future, answer)) take(sample);
  } else {
    read_derived(with_figures, query, answer, take);
  }
  if (!found_any) answer.note(explain_empty(schema));
}

}  // namespace tessera::analysis
