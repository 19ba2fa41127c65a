#include "apps/query/arguments.hpp"

#include "apps/query/times.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace tessera::query {

cli::Flag store_flag() {
  return {"store", "PATH-or-URL", "the sqlite store's database, or the clickhouse store's URL"};
}

std::vector<cli::Flag> scope_flags() {
  return {{"node", "HOSTLIST", "only these producers, such as nid[001-032],login1", "", true},
          {"since", "TIME", "from this time on: 10m, 14:30, 2026-12-25T14:30Z, 1798209000"},
          {"until", "TIME", "before this time"},
          {"job", "ID", "only this job's samples, and its rows on shared nodes"}};
}

Selection read_scope(const cli::Arguments& arguments) {
  Selection selection;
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

std::optional<std::string> read_job(const cli::Arguments& arguments) {
  if (!arguments.has("job")) return std::nullopt;
  const std::string_view id = trimmed(arguments.text("job"));
  if (id.empty()) throw UsageError("--job is empty");
  return std::string(id);
}

const SchemaSummary& find_schema(const std::vector<SchemaSummary>& schemas,
                                 const std::string& name) {
  std::vector<std::string> names;
  for (const SchemaSummary& schema : schemas) {
    if (schema.name == name) return schema;
    names.push_back(schema.name);
  }
  fail<UsageError>("the store has no schema '{}'{}", name, suggestion(name, names));
}

std::vector<std::string> metric_names(const SchemaSummary& schema) {
  std::vector<std::string> names;
  for (const auto* metrics : {&schema.metrics, &schema.row_metrics}) {
    for (const Metric& metric : *metrics) names.push_back(metric.name);
  }
  return names;
}

}  // namespace tessera::query
