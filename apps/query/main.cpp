#include <algorithm>

#include "apps/cli/sample_printer.hpp"
#include "apps/query/job_filter.hpp"
#include "apps/query/progress.hpp"
#include "apps/query/table_printer.hpp"
#include "apps/query/times.hpp"
#include "core/base/log.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace tessera::query {
namespace {

using cli::Arguments;
using cli::Entry;
using cli::Format;
using cli::Words;

std::vector<cli::Flag> filter_flags() {
  return {{"node", "HOSTLIST", "only these producers, such as nid[001-032],login1", "", true},
          {"set", "PATTERN", "only these sets", "", true},
          {"since", "TIME", "from this time on: 10m, 14:30, 2026-12-25T14:30Z, 1798209000"},
          {"until", "TIME", "before this time"},
          {"job", "ID", "only this job's samples, and its rows on shared nodes"},
          {"metric", "PATTERN", "only these metrics", "", true},
          {"row", "PATTERN", "only these rows", "", true},
          {"limit", "N", "only the first N samples"},
          {"last", "N", "only the last N samples"}};
}

cli::Syntax syntax() {
  std::vector<cli::Flag> flags = filter_flags();
  flags.insert(flags.begin(), {"store", "PATH", "the database of the sqlite store"});
  flags.push_back(cli::format_flag());
  return {.usage = "tessera query [SCHEMA] --store PATH [OPTION...]",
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
  Selection selection{.schema = arguments.operands().at(0),
                      .sets = patterns_of(arguments, "set"),
                      .metrics = patterns_of(arguments, "metric"),
                      .rows = patterns_of(arguments, "row"),
                      .newest_first = arguments.has("last")};
  if (arguments.has("node")) {
    selection.nodes = arguments.parsed(
        "node", [&](const std::string&) { return HostList(join(arguments.all("node"), ",")); });
  }
  const auto to_time = [now = wall_now()](const std::string& typed) {
    return parse_time(typed, now);
  };
  Period& period = selection.period;
  if (arguments.has("since")) period.since = arguments.parsed("since", to_time);
  if (arguments.has("until")) period.until = arguments.parsed("until", to_time);
  if (period.since > period.until) {
    fail<UsageError>("--since ({}) is after --until ({})", format_time(period.since),
                     format_time(period.until));
  }
  return selection;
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

/// Throws UsageError if the store has no such schema.
SchemaSummary find_selected(StoreReader& store, const Selection& selection) {
  Words names;
  for (SchemaSummary& schema : store.schemas()) {
    if (schema.name == selection.schema) return std::move(schema);
    names.push_back(schema.name);
  }
  fail<UsageError>("the store has no schema '{}'{}", selection.schema,
                   suggestion(selection.schema, names));
}

void check_patterns(const SchemaSummary& schema, const Selection& selection) {
  const auto any_matches = [](const Words& names, const Words& patterns) {
    return std::any_of(names.begin(), names.end(),
                       [&](const std::string& name) { return matches_any(patterns, name); });
  };
  Words names = schema.metrics;
  names.insert(names.end(), schema.row_metrics.begin(), schema.row_metrics.end());
  for (const std::string& pattern : selection.metrics) {
    if (any_matches(names, {pattern})) continue;
    fail<UsageError>("schema '{}' has no metric '{}'{}", schema.name, pattern,
                     suggestion(pattern, names));
  }
  if (selection.rows.empty()) return;
  if (schema.row_metrics.empty()) fail<UsageError>("--row: schema '{}' has no rows", schema.name);
  if (!selection.metrics.empty() && !any_matches(schema.row_metrics, selection.metrics)) {
    throw UsageError("--row: none of the chosen metrics belongs to a row");
  }
}

Entry time_entry(std::optional<Nanos> time) {
  return time ? Entry(format_time(*time)) : Entry();
}

void list_schemas(const Arguments& arguments) {
  for (const cli::Flag& flag : filter_flags()) {
    if (!arguments.has(flag.name)) continue;
    fail<UsageError>("--{} needs a SCHEMA; leave out both to list the schemas", flag.name);
  }
  const Format format = cli::format_of(arguments);
  cli::Report report({"schema", "metrics", "row_name", "row_metrics", "first", "last"});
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

void print_samples(const Arguments& arguments) {
  const Format format = cli::format_of(arguments);
  const int64_t most = most_samples(arguments);
  Selection selection = read_selection(arguments);
  if (arguments.has("job") && trim(arguments.text("job")).empty())
    throw UsageError("--job is empty");
  const std::unique_ptr<StoreReader> store = arguments.parsed("store", open_store);
  const SchemaSummary schema = find_selected(*store, selection);
  check_patterns(schema, selection);

  Progress progress;
  selection.on_progress = [&](double share) { progress.show(share); };
  std::optional<JobFilter> job;
  if (arguments.has("job")) {
    job.emplace(std::string(trim(arguments.text("job"))), *store, schema, selection);
    selection.accepts = [&](const SampleHead& head) { return job->accepts(head); };
  }

  TablePrinter table;
  cli::SamplePrinter printer(format);
  const auto print = [&](Sample& sample) {
    progress.make_room();
    format == Format::table ? table.print(std::move(sample)) : printer.print(sample);
  };
  std::vector<Sample> newest;
  int64_t count = 0;
  store->read(selection, [&](Sample& sample) {
    if (job && !job->narrow(sample)) return true;
    selection.newest_first ? newest.push_back(std::move(sample)) : print(sample);
    return ++count < most;
  });
  progress.erase();
  std::for_each(newest.rbegin(), newest.rend(), print);
  table.end_page();
  if (count == 0) explain_empty(schema);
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
