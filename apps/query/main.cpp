#include <algorithm>
#include <deque>

#include "apps/cli/sample_printer.hpp"
#include "apps/derive/downsampler.hpp"
#include "apps/derive/rate_stream.hpp"
#include "apps/query/arguments.hpp"
#include "apps/query/job_filter.hpp"
#include "apps/query/present.hpp"
#include "apps/query/progress.hpp"
#include "apps/query/table_printer.hpp"
#include "core/base/log.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace tessera::query {
namespace {

using cli::Arguments;
using cli::Entry;
using cli::Format;
using cli::Words;

std::vector<cli::Flag> sample_flags() {
  std::vector<cli::Flag> flags = scope_flags();
  flags.insert(flags.end(),
               {{"set", "PATTERN", "only these sets", "", true},
                {"metric", "PATTERN", "only these metrics", "", true},
                {"row", "PATTERN", "only these rows", "", true},
                {"rate", "", "give counters as their growth per second"},
                {"every", "DURATION", "one sample of each set per step: means of gauges and rates"},
                {"limit", "N", "only the first N samples"},
                {"last", "N", "only the last N samples"}});
  return flags;
}

cli::Syntax syntax() {
  std::vector<cli::Flag> flags = sample_flags();
  flags.insert(flags.begin(), store_flag());
  flags.push_back(cli::format_flag());
  return {.usage = "tessera query [SCHEMA] --store PATH-or-URL [OPTION...]",
          .description =
              "Prints a schema's stored samples, oldest first, or with no SCHEMA lists the\n"
              "schemas. A PATTERN is as in the shell; give several with commas, or repeat the\n"
              "option. A TIME without a zone is local.",
          .flags = std::move(flags),
          .most_operands = 1};
}

Words patterns_of(const Arguments& arguments, const std::string& flag) {
  Words patterns;
  for (const std::string& typed : arguments.all(flag)) {
    for (std::string& pattern : split(typed, ',')) {
      if (!pattern.empty()) patterns.push_back(std::move(pattern));
    }
  }
  if (arguments.has(flag) && patterns.empty()) fail<UsageError>("--{} is empty", flag);
  return patterns;
}

Selection read_selection(const Arguments& arguments) {
  Selection selection = read_scope(arguments);
  selection.schema = arguments.operands().at(0);
  selection.sets = patterns_of(arguments, "set");
  selection.metrics = patterns_of(arguments, "metric");
  selection.rows = patterns_of(arguments, "row");
  selection.newest_first = arguments.has("last");
  return selection;
}

Nanos parse_step(const std::string& typed) {
  const Nanos step = parse_duration(typed);
  if (step < 1ms) throw UsageError("it must be at least 1ms");
  return step;
}

int64_t most_samples(const Arguments& arguments) {
  if (arguments.has("limit") && arguments.has("last")) {
    throw UsageError("give --limit or --last, not both");
  }
  const std::string flag = arguments.has("last") ? "last" : "limit";
  const int64_t count = arguments.has(flag) ? arguments.parsed(flag, parse_integer) : INT64_MAX;
  if (count < 1) fail<UsageError>("--{} must be at least 1", flag);
  return count;
}

void check_patterns(const SchemaSummary& schema, const Selection& selection) {
  const auto any_matches = [](const std::vector<Metric>& metrics, const Words& patterns) {
    return std::any_of(metrics.begin(), metrics.end(),
                       [&](const Metric& metric) { return matches_any(patterns, metric.name); });
  };
  for (const std::string& pattern : selection.metrics) {
    if (any_matches(schema.metrics, {pattern}) || any_matches(schema.row_metrics, {pattern}))
      continue;
    fail<UsageError>("schema '{}' has no metric '{}'{}", schema.name, pattern,
                     suggestion(pattern, metric_names(schema)));
  }
  if (selection.rows.empty()) return;
  if (schema.row_metrics.empty()) fail<UsageError>("--row: schema '{}' has no rows", schema.name);
  if (!selection.metrics.empty() && !any_matches(schema.row_metrics, selection.metrics)) {
    throw UsageError("--row: none of the chosen metrics belongs to a row");
  }
}

void list_schemas(const Arguments& arguments) {
  for (const cli::Flag& flag : sample_flags()) {
    if (!arguments.has(flag.name)) continue;
    fail<UsageError>("--{} needs a SCHEMA; leave out both to list the schemas", flag.name);
  }
  const Format format = cli::format_of(arguments);
  const auto time_entry = [&](std::optional<Nanos> time) {
    return time ? Entry::time(*time, format) : Entry();
  };
  const std::string unit = format == Format::table ? "" : "_ns";
  cli::Table report(
      {"schema", "metrics", "row_name", "row_metrics", "first" + unit, "last" + unit});
  for (const SchemaSummary& schema : arguments.parsed("store", open_store)->schemas()) {
    report.add({schema.name, Entry::number(schema.metrics.size()),
                Entry::text_or_absent(schema.row_name), Entry::number(schema.row_metrics.size()),
                time_entry(schema.first), time_entry(schema.last)});
  }
  cli::print(report.render(format));
}

/// Says what there is, since a wrong time zone or node name also finds nothing.
void explain_empty(const SchemaSummary& schema) {
  if (!schema.first || !schema.last) return log("schema '{}' has no samples", schema.name);
  log("no sample matches; schema '{}' has samples from {} to {}", schema.name,
      format_time(*schema.first), format_time(*schema.last));
}

/// What is made of the samples between the store and the output.
struct Derivation {
  const JobFilter* job = nullptr;
  bool rates = false;
  std::optional<Nanos> step;
};

/// Gives the sink at most `most` samples, in the selection's order. Returns how many.
int64_t read_derived(StoreReader& store, const Selection& selection, const Derivation& derivation,
                     int64_t most, const std::function<void(Sample&)>& sink) {
  derive::RateStream rates(selection.newest_first);
  std::optional<derive::Downsampler> steps;
  if (derivation.step) steps.emplace(*derivation.step, derivation.rates);
  int64_t count = 0;
  const auto emit = [&](Sample& sample) {
    if (count == most) return;
    ++count;
    sink(sample);
  };
  const auto emit_step = [&](std::vector<Sample> samples) {
    if (selection.newest_first) std::reverse(samples.begin(), samples.end());
    std::for_each(samples.begin(), samples.end(), emit);
  };
  const auto take = [&](Sample& sample) { steps ? emit_step(steps->add(sample)) : emit(sample); };
  store.read(selection, [&](Sample& stored) {
    if (derivation.job != nullptr && !derivation.job->narrow(stored)) return true;
    if (derivation.rates) {
      for (Sample& sample : rates.add(std::move(stored))) take(sample);
    } else {
      take(stored);
    }
    return count < most;
  });
  for (Sample& sample : rates.finish()) take(sample);
  if (steps) emit_step(steps->finish());
  return count;
}

/// The last `most` samples, oldest first. Those that a wrong clock has put in the future count only
/// if the period asks for them, or if there are too few others.
std::deque<Sample> read_last(StoreReader& store, const SchemaSummary& schema, Selection selection,
                             const Derivation& derivation, int64_t most) {
  const Period period = selection.period;
  const Nanos future = period.until == Nanos::max() ? start_of_future(store, schema) : Nanos::max();
  const bool is_split = future > period.since && future < period.until;

  std::deque<Sample> samples;
  if (is_split) selection.period.until = future;
  most -= read_derived(store, selection, derivation, most,
                       [&](Sample& sample) { samples.push_front(std::move(sample)); });
  if (!is_split) return samples;
  if (most == 0) {
    log("schema '{}' also has samples with times up to {}, from a clock that is or was ahead; "
        "--since now gives those",
        schema.name, format_time(schema.last.value_or(future)));
    return samples;
  }
  const ptrdiff_t present_count = std::ssize(samples);
  selection.period = {future, period.until};
  read_derived(store, selection, derivation, most,
               [&](Sample& sample) { samples.push_back(std::move(sample)); });
  std::reverse(samples.begin() + present_count, samples.end());
  return samples;
}

void print_samples(const Arguments& arguments) {
  const Format format = cli::format_of(arguments);
  const int64_t most = most_samples(arguments);
  Selection selection = read_selection(arguments);
  const std::optional<std::string> job_id = read_job(arguments);
  Derivation derivation{.rates = arguments.has("rate")};
  if (arguments.has("every")) derivation.step = arguments.parsed("every", parse_step);
  const std::unique_ptr<StoreReader> store = arguments.parsed("store", open_store);
  const SchemaSummary schema = find_schema(store->schemas(), selection.schema);
  check_patterns(schema, selection);

  Progress progress;
  selection.on_progress = [&](double share) { progress.show(share); };
  std::optional<JobFilter> job;
  if (job_id) {
    derivation.job = &job.emplace(*job_id, *store, schema, selection);
    selection.accepts = [&](const SampleHead& head) { return derivation.job->accepts(head); };
  }

  TablePrinter table;
  cli::SamplePrinter printer(format);
  bool found_any = false;
  const auto print = [&](Sample& sample) {
    found_any = true;
    progress.make_room();
    format == Format::table ? table.print(std::move(sample)) : printer.print(sample);
  };
  if (selection.newest_first) {
    for (Sample& sample : read_last(*store, schema, selection, derivation, most)) print(sample);
  } else {
    read_derived(*store, selection, derivation, most, print);
  }
  progress.erase();
  table.end_page();
  if (!found_any) explain_empty(schema);
}

int query_command(const Words& words) {
  const Arguments arguments(syntax(), words);
  arguments.operands().empty() ? list_schemas(arguments) : print_samples(arguments);
  return 0;
}

}  // namespace
}  // namespace tessera::query

int main(int argc, char** argv) {
  return tessera::cli::run("tessera", argc, argv, tessera::query::query_command);
}
