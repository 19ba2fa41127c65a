#include "apps/derive/rates.hpp"

#include <algorithm>

#include "core/model/counters.hpp"
#include "core/model/limits.hpp"

namespace tessera::derive {
namespace {

/// The values of a set, or of one of its rows.
struct Scope {
  const Sample& sample;
  const std::vector<Metric>& metrics;
  size_t first_cell;

  std::optional<size_t> cell_of(const Metric& wanted) const {
    size_t cell = first_cell;
    for (const Metric& metric : metrics) {
      if (metric == wanted) return cell;
      cell += metric.cells();
    }
    return std::nullopt;
  }
};

void put_rates(const std::optional<Scope>& earlier, const Scope& later, Sample& result) {
  const double seconds = to_seconds(result.duration);
  const Cells now = later.sample.cells();
  tessera_set cells = result.writable();
  size_t cell = later.first_cell;
  for (const Metric& metric : later.metrics) {
    std::optional<size_t> before;
    if (earlier && metric.is_counter()) {
      before = &earlier->metrics == &later.metrics ? earlier->first_cell + cell - later.first_cell
                                                   : earlier->cell_of(metric);
    }
    for (size_t i = 0; i < metric.cells(); ++i, ++cell) {
      if (!now.has(cell)) continue;
      if (!metric.is_counter()) tessera_put(&cells, cell, now.as_unsigned(cell));
      if (!earlier || !before || !earlier->sample.cells().has(*before + i)) continue;
      const auto change = growth(metric, earlier->sample.words[*before + i], now.as_unsigned(cell));
      if (change) tessera_put(&cells, cell, std::bit_cast<uint64_t>(*change / seconds));
    }
  }
}

}  // namespace

SchemaPtr Rates::schema_for(const SchemaPtr& schema) {
  SchemaPtr& known = schemas_[schema];
  if (known) return known;
  Schema changed = *schema;
  for (auto* metrics : {&changed.metrics, &changed.row_metrics}) {
    for (Metric& metric : *metrics) {
      if (!metric.is_counter()) continue;
      metric.type = Type::f64;
      metric.kind = Kind::gauge;
      metric.unit = metric.unit.substr(0, limits::name_bytes - 2) + "/s";
    }
  }
  return known = share_schema(changed);
}

std::optional<Sample> Rates::between(const Sample& earlier, const Sample& later) {
  const SetInfo& before = *earlier.set;
  const SetInfo& now = *later.set;
  if (before.epoch != now.epoch || earlier.seq >= later.seq || earlier.time >= later.time)
    return std::nullopt;

  Sample result{.seq = later.seq,
                .time = later.time,
                .duration = later.time - earlier.time,
                .job_id = later.job_id,
                .app_id = later.app_id};
  SetInfo info = now;
  info.schema = schema_for(now.schema);
  result.reset(make_set(std::move(info)));
  put_rates(Scope{earlier, before.schema->metrics, 0}, {later, now.schema->metrics, 0}, result);

  std::map<std::string_view, size_t> moved_rows;
  for (size_t row = 0; before.labels != now.labels && row < before.row_count(); ++row) {
    moved_rows.emplace(before.labels->names[row], row);
  }
  for (size_t row = 0; row < now.row_count(); ++row) {
    std::optional<Scope> then;
    const auto moved = moved_rows.find(now.labels->names[row]);
    if (before.labels == now.labels || moved != moved_rows.end()) {
      then.emplace(
          Scope{earlier, before.schema->row_metrics,
                before.first_cell_of_row(moved != moved_rows.end() ? moved->second : row)});
    }
    put_rates(then, {later, now.schema->row_metrics, now.first_cell_of_row(row)}, result);
  }
  return result;
}

}  // namespace tessera::derive
