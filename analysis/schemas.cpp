#include "analysis/schemas.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace tessera::analysis {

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

void check_patterns(const SchemaSummary& schema, const Selection& selection) {
  const auto any_matches = [](const std::vector<Metric>& metrics,
                              const std::vector<std::string>& patterns) {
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

std::vector<std::string> metrics_of_unknown_kind(const SchemaSummary& schema,
                                                 const Selection& selection) {
  std::vector<std::string> names;
  bool has_counters = false;
  for (const auto* metrics : {&schema.metrics, &schema.row_metrics}) {
    for (const Metric& metric : *metrics) {
      has_counters = has_counters || metric.is_counter();
      const bool may_count = metric.type != Type::text &&
                             (widened(metric.type) != Type::f64 || !selection.metrics.empty());
      // A pulled metric has no help. Of those, only meminfo's are known to be in kB.
      if (metric.kind != Kind::gauge || !may_count || !metric.help.empty() || metric.unit == "kB" ||
          metric.name.starts_with("tessera_")) {
        continue;
      }
      if (selection.metrics.empty() || matches_any(selection.metrics, metric.name))
        names.push_back(metric.name);
    }
  }
  // Where some are known to be counters, the others are likely gauges, unless they are asked for.
  return has_counters && selection.metrics.empty() ? std::vector<std::string>() : names;
}

}  // namespace tessera::analysis
