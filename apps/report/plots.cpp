#include "apps/report/plots.hpp"

#include <algorithm>

#include "apps/query/arguments.hpp"
#include "core/base/text.hpp"

namespace tessera::report {
namespace {

using derive::Figure;
using derive::Row;
using derive::Subject;
using query::SchemaSummary;

/// The metric that says most, where that is not a schema's first.
constexpr std::pair<std::string_view, const char*> favourites[] = {
    {"vmstat", "pgmajfault"},
    {"infiniband", "port_xmit_data"},
    {"jobs", "cpu_time"},
    {"diskstats", "write_sectors"},
    {"gpcd_gemini_links", "bandwidth_used"},
    {"gpcd_aries_tiles", "rowbus_stalls"},
    {"nvml", "gpu_utilization"},
    {"xe_gts", "actual_frequency"},
    {"xe_engines", "busy"}};

/// The row of all CPUs would count each of them twice.
bool is_total(const Sample& sample, size_t row) {
  return sample.set->labels->names[row] == "cpu" &&
         derive::subject_of(sample.set->schema->name) == Subject::cpu;
}

derive::Parts parts_by_row(const Sample& sample, const std::function<Figure(size_t)>& of_row) {
  derive::Parts parts;
  for (size_t row = 0; row < sample.set->row_count(); ++row) {
    const Figure value = is_total(sample, row) ? std::nullopt : of_row(row);
    if (value) parts.emplace_back(sample.set->labels->names[row], *value);
  }
  return parts;
}

Figure mean_of_rows(const Sample& sample, const std::function<Figure(size_t)>& of_row) {
  const derive::Parts parts = parts_by_row(sample, of_row);
  double sum = 0;
  for (const auto& [label, value] : parts) sum += value;
  return parts.empty() ? std::nullopt : Figure(sum / static_cast<double>(parts.size()));
}

Plot plot_of(const SchemaSummary& schema, const Metric& metric, bool of_rows) {
  const std::string name = metric.is_array() ? metric.name + "[0]" : metric.name;
  const bool is_counter = metric.is_counter();
  // Traffic adds up, and idle devices must not water it down. Energy zones lie within one another.
  const bool as_sum =
      is_counter &&
      matches_any({"bytes", "sectors", "4 octets", "packets", "requests"}, metric.unit);
  const char* how = !of_rows ? ""
                    : as_sum ? ", sum of each node's rows"
                             : ", mean of each node's rows";
  Plot plot{.title = fmt::format("{}: {}{}", schema.name, name, how),
            .schema = schema.name,
            .metrics = {pattern_for_name(metric.name)},
            .unit = metric.unit + (is_counter ? "/s" : ""),
            .row_name = of_rows ? schema.row_name : "",
            .figure = [name, of_rows](const Sample& sample, Row row) -> Figure {
              if (row && is_total(sample, *row)) return std::nullopt;
              if (row || !of_rows) return derive::number_of(sample, row, name);
              return mean_of_rows(sample,
                                  [&](size_t one) { return derive::number_of(sample, one, name); });
            },
            .needs_rates = is_counter};
  if (of_rows && as_sum) {
    plot.parts = [name](const Sample& rates) {
      return parts_by_row(rates, [&](size_t row) { return derive::number_of(rates, row, name); });
    };
  }
  return plot;
}

std::vector<Plot> plots_matching(const SchemaSummary& schema, const std::string& pattern,
                                 bool with_constants) {
  std::vector<Plot> plots;
  for (const bool of_rows : {true, false}) {
    for (const Metric& metric : of_rows ? schema.row_metrics : schema.metrics) {
      if (metric.type == Type::text || (metric.kind == Kind::constant && !with_constants)) continue;
      if (metric.name == pattern || matches_any({pattern}, metric.name))
        plots.push_back(plot_of(schema, metric, of_rows));
    }
  }
  return plots;
}

std::optional<Plot> usual_plot(const SchemaSummary& schema) {
  const Subject subject = derive::subject_of(schema.name);
  const std::string from = " (" + schema.name + ")";
  if (subject == Subject::cpu) {
    return Plot{"CPU busy" + from,
                schema.name,
                {"user", "nice", "sys", "system", "idle", "iowait", "irq", "softirq", "steal"},
                "percent",
                schema.has_rows() ? "cpu" : "",
                [](const Sample& rates, Row row) {
                  return row && is_total(rates, *row) ? std::nullopt : derive::cpu_busy(rates, row);
                }};
  }
  if (subject == Subject::memory && !plots_matching(schema, "MemAvailable", true).empty()) {
    return Plot{"Memory used" + from,
                schema.name,
                {"MemTotal", "MemAvailable"},
                "bytes",
                "",
                [](const Sample& sample, Row) { return derive::memory_used(sample); },
                false};
  }
  if (subject == Subject::network) {
    return Plot{"Network traffic, in and out" + from,
                schema.name,
                {"?x_bytes*"},
                "bytes/s",
                schema.has_rows() ? "interface" : "",
                [](const Sample& rates, Row row) { return derive::interface_traffic(rates, row); },
                true,
                derive::traffic_by_interface};
  }
  if (schema.name == "gpcd_gemini_tiles") {
    return Plot{"Gemini tiles stalled",
                schema.name,
                {"*_stall_cycles"},
                "percent",
                "tile",
                [](const Sample& rates, Row row) {
                  return row ? derive::tile_stalled(rates, row)
                             : mean_of_rows(rates, [&](size_t one) {
                                 return derive::tile_stalled(rates, one);
                               });
                }};
  }
  std::vector<Plot> plots;
  for (const auto& [name, metric] : favourites) {
    if (name == schema.name) plots = plots_matching(schema, metric, false);
  }
  if (plots.empty()) plots = plots_matching(schema, "*", false);
  return plots.empty() ? std::nullopt : std::optional(plots.front());
}

}  // namespace

std::vector<Plot> default_plots(const std::vector<SchemaSummary>& schemas) {
  std::vector<Plot> plots;
  for (const SchemaSummary& schema : schemas) {
    if (schema.name.starts_with("tessera_")) continue;
    if (std::optional<Plot> plot = usual_plot(schema)) plots.push_back(std::move(*plot));
  }
  std::stable_sort(plots.begin(), plots.end(), [](const Plot& one, const Plot& other) {
    return derive::subject_of(one.schema) < derive::subject_of(other.schema);
  });
  return plots;
}

std::vector<Plot> chosen_plots(const std::vector<SchemaSummary>& schemas,
                               const std::string& typed) {
  const size_t colon = typed.find(':');
  const SchemaSummary& schema = query::find_schema(schemas, typed.substr(0, colon));
  if (colon == std::string::npos) {
    if (std::optional<Plot> plot = usual_plot(schema)) return {std::move(*plot)};
    fail<UsageError>("schema '{}' has no number that changes", schema.name);
  }
  std::vector<Plot> plots;
  for (const std::string& pattern : split(typed.substr(colon + 1), ',')) {
    const std::vector<Plot> matching = plots_matching(schema, pattern, true);
    if (matching.empty()) {
      fail<UsageError>("schema '{}' has no number '{}'{}", schema.name, pattern,
                       suggestion(pattern, query::metric_names(schema)));
    }
    plots.insert(plots.end(), matching.begin(), matching.end());
  }
  if (plots.empty()) fail<UsageError>("'{}' names no metric", typed);
  return plots;
}

}  // namespace tessera::report
