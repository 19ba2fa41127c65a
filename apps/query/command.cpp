#include "apps/query/command.hpp"

#include <tessera/events.hpp>

#include "analysis/figure_stream.hpp"
#include "apps/cli/sample_printer.hpp"
#include "apps/query/event_printer.hpp"
#include "apps/query/progress.hpp"
#include "apps/query/table_printer.hpp"
#include "core/base/log.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace tessera::query {
namespace {

using analysis::Statistic;
using cli::Arguments;
using cli::Entry;
using cli::Format;

std::vector<cli::Flag> sample_flags() {
  std::vector<cli::Flag> flags = scope_flags();
  flags.insert(
      flags.end(),
      {{"set", "PATTERN", "only these sets", "", true},
       {"metric", "PATTERN", "only these metrics", "", true},
       {"row", "PATTERN", "only these rows", "", true},
       {"rate", "", "give counters as their growth per second"},
       {"every", "DURATION", "one sample of each set per step: means of gauges and rates"},
       {"stat", "mean|min|max", "what --every gives of gauges and rates (default: mean)"},
       {"limit", "N", "only the first N samples"},
       {"last", "N", "only the last N samples"},
       {"latest", "",
        "only the last sample of each set; by default, in the last 5 minutes, or as far back as a "
        "step or a rate needs"}});
  return flags;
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
  if (arguments.has("latest") && (arguments.has("limit") || arguments.has("last")))
    throw UsageError("--latest goes with neither --limit nor --last");
  const std::string flag = arguments.has("last") ? "last" : "limit";
  const int64_t count = arguments.has(flag) ? arguments.parsed(flag, parse_integer) : INT64_MAX;
  if (count < 1) fail<UsageError>("--{} must be at least 1", flag);
  return count;
}

Statistic parse_statistic(const std::string& typed) {
  if (typed == "mean") return Statistic::mean;
  if (typed == "min") return Statistic::min;
  if (typed == "max") return Statistic::max;
  fail<UsageError>("there is no statistic '{}'{}", typed,
                   suggestion(typed, {"mean", "min", "max"}));
}

analysis::Query read_query(const Arguments& arguments) {
  analysis::Query query{.limit = most_samples(arguments), .only_latest = arguments.has("latest")};
  analysis::Selection& selection = query.selection = read_scope(arguments);
  selection.schema = arguments.operands().at(0);
  selection.sets = read_patterns(arguments, "set");
  selection.metrics = read_patterns(arguments, "metric");
  selection.rows = read_patterns(arguments, "row");
  selection.newest_first = arguments.has("last");
  query.job = read_job(arguments);
  query.rate = arguments.has("rate");
  if (arguments.has("every")) query.step = arguments.parsed("every", parse_step);
  if (arguments.has("stat")) {
    query.statistic = arguments.parsed("stat", parse_statistic);
    if (!query.step) throw UsageError("--stat needs --every");
  }
  return query;
}

void list_schemas(const Arguments& arguments, analysis::StoreView& store) {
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
  for (const analysis::SchemaSummary& schema : store.schemas()) {
    report.add({schema.name, Entry::number(schema.metrics.size()),
                Entry::text_or_absent(schema.row_name), Entry::number(schema.row_metrics.size()),
                time_entry(schema.first), time_entry(schema.last)});
  }
  cli::print(report.render(format));
}

/// With all that its layouts have had. Nothing if its columns are not known.
std::optional<Schema> whole_schema(const std::string& name, analysis::StoreView& store) {
  for (const analysis::SchemaSummary& stored : store.schemas()) {
    if (stored.name != name) continue;
    // An event's rows are the pieces of its payload, which is printed whole.
    if (name == events_schema_name) return Schema{name, stored.metrics};
    return Schema{name, stored.metrics, stored.row_name, stored.row_metrics};
  }
  if (name == events_schema_name) return Schema{name, events_schema().metrics};
  if (name == analysis::figures_schema) return analysis::schema_of(analysis::figures_matching({}));
  if (name == analysis::job_memory_schema) return Schema{name, {gauge("memory_used", "bytes", "")}};
  return std::nullopt;
}

/// For an answer without samples, since readers of CSV refuse an empty file.
void print_csv_header(const analysis::Selection& selection, analysis::StoreView& store) {
  std::optional<Schema> schema = whole_schema(selection.schema, store);
  if (!schema) return;
  const auto is_left_out = [&](const Metric& metric) {
    return !selection.metrics.empty() && !matches_any(selection.metrics, metric.name);
  };
  std::erase_if(schema->metrics, is_left_out);
  std::erase_if(schema->row_metrics, is_left_out);
  cli::print(CsvLayout(*schema).header());
}

class PrintedAnswer final : public analysis::Answer {
 public:
  explicit PrintedAnswer(Format format) : format_(format), printer_(format), events_(format) {}

  void take(Sample& sample) override {
    is_empty_ = false;
    progress_.make_room();
    if (sample.set->schema->name == events_schema_name) return events_.print(sample);
    format_ == Format::table ? table_.print(std::move(sample)) : printer_.print(sample);
  }
  void note(const std::string& text) override {
    progress_.erase();
    log_line(text);
  }
  void progress(double share) override { progress_.show(share); }

  bool is_empty() const { return is_empty_; }

  void finish() {
    progress_.erase();
    table_.end_page();
    events_.finish();
  }

 private:
  Format format_;
  bool is_empty_ = true;
  Progress progress_;
  TablePrinter table_;
  cli::SamplePrinter printer_;
  EventPrinter events_;
};

}  // namespace

cli::Syntax query_syntax() {
  std::vector<cli::Flag> flags = sample_flags();
  flags.push_back(cli::format_flag());
  return {.usage = "tessera query [SCHEMA] --store PATH-or-URL [OPTION...]",
          .description =
              "Prints a schema's stored samples, oldest first, or with no SCHEMA lists the\n"
              "schemas. The SCHEMA `figures` gives each node's CPU use, traffic, power and so on.\n"
              "A PATTERN is as in the shell; give several with commas, or repeat the option.\n"
              "A TIME without a zone is local.",
          .flags = std::move(flags),
          .most_operands = 1};
}

void print_query(const Arguments& arguments, analysis::StoreView& store) {
  if (arguments.operands().empty()) return list_schemas(arguments, store);
  const Format format = cli::format_of(arguments);
  const analysis::Query query = read_query(arguments);
  PrintedAnswer answer(format);
  store.query(query, answer);
  answer.finish();
  if (format == Format::csv && answer.is_empty()) print_csv_header(query.selection, store);
}

}  // namespace tessera::query
