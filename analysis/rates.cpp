#include "analysis/rates.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/values.hpp"
#include "core/model/counters.hpp"
#include "core/model/limits.hpp"

namespace tessera::analysis {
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

/// The usual case, in which both samples have one layout and the same rows.
void put_like_rates(const Sample& earlier, const Sample& later, UnknownRates unknown,
                    Sample& result) {
  const double seconds = to_seconds(result.duration);
  const Cells then = earlier.cells();
  const Cells now = later.cells();
  tessera_set cells = result.writable();
  std::copy_n(later.presence(), presence_words(later.set->cell_count()), cells.present);
  const auto put_all = [&](const std::vector<Metric>& metrics, size_t first, size_t stride,
                           size_t rows) {
    for_each_cell(metrics, [&](const Metric& metric, size_t index) {
      const bool is_counter = metric.is_counter();
      for (size_t cell = first + index; cell < first + rows * stride; cell += stride) {
        if (!now.has(cell)) continue;
        cells.cells[cell] = now.as_unsigned(cell);
        if (!is_counter) continue;
        const double change =
            then.has(cell)
                ? growth(metric, then.as_unsigned(cell), now.as_unsigned(cell)).value_or(-1)
                : -1;
        if (change >= 0 || unknown == UnknownRates::marked) {
          cells.cells[cell] = std::bit_cast<uint64_t>(change >= 0 ? change / seconds : double{NAN});
        } else {
          cells.cells[cell] = 0;
          cells.present[cell / 64] &= ~(uint64_t{1} << cell % 64);
        }
      }
    });
  };
  const SharedSchema& schema = *later.set->schema;
  put_all(schema.metrics, 0, schema.own_cells, 1);
  put_all(schema.row_metrics, schema.own_cells, schema.row_cells, later.set->row_count());
}

void put_rates(const std::optional<Scope>& earlier, const Scope& later, UnknownRates unknown,
               Sample& result) {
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
      if (metric.is_counter() && unknown == UnknownRates::marked)
        tessera_put(&cells, cell, std::bit_cast<uint64_t>(double{NAN}));
      if (!earlier || !before || !earlier->sample.cells().has(*before + i)) continue;
      const auto change = growth(metric, earlier->sample.words[*before + i], now.as_unsigned(cell));
      if (change) tessera_put(&cells, cell, std::bit_cast<uint64_t>(*change / seconds));
    }
  }
}

}  // namespace

SchemaPtr with_rates(Schema schema) {
  for (auto* metrics : {&schema.metrics, &schema.row_metrics}) {
    for (Metric& metric : *metrics) {
      if (!metric.is_counter()) continue;
      metric.type = Type::f64;
      metric.kind = Kind::gauge;
      metric.unit = metric.unit.substr(0, limits::name_bytes - 2) + "/s";
    }
  }
  return share_schema(schema);
}

SchemaPtr Rates::schema_for(const SchemaPtr& schema) {
  SchemaPtr& known = schemas_[schema];
  if (!known) known = with_rates(*schema);
  return known;
}

std::optional<Sample> Rates::between(const Sample& earlier, const Sample& later) {
  if (earlier.set->epoch != later.set->epoch || earlier.seq >= later.seq ||
      earlier.time >= later.time)
    return std::nullopt;
  return derive(&earlier, later);
}

Sample Rates::without_rates(const Sample& sample) {
  return derive(nullptr, sample);
}

Sample Rates::derive(const Sample* earlier, const Sample& later) {
  const SetInfo& now = *later.set;
  Sample result{.seq = later.seq,
                .time = later.time,
                .duration = earlier != nullptr ? later.time - earlier->time : 0ns,
                .job_id = later.job_id,
                .app_id = later.app_id};
  SetInfo info = now;
  info.schema = schema_for(now.schema);
  result.reset(make_set(std::move(info)));

  const SetInfo* before = earlier != nullptr ? earlier->set.get() : nullptr;
  if (before != nullptr && before->schema == now.schema && before->labels == now.labels) {
    put_like_rates(*earlier, later, unknown_, result);
    return result;
  }
  std::optional<Scope> own;
  if (before != nullptr) own.emplace(Scope{*earlier, before->schema->metrics, 0});
  put_rates(own, {later, now.schema->metrics, 0}, unknown_, result);

  const bool has_same_rows = before != nullptr && before->labels == now.labels;
  std::map<std::string_view, size_t> moved_rows;
  for (size_t row = 0; before != nullptr && !has_same_rows && row < before->row_count(); ++row) {
    moved_rows.emplace(before->labels->names[row], row);
  }
  for (size_t row = 0; row < now.row_count(); ++row) {
    std::optional<Scope> then;
    const auto moved = moved_rows.find(now.labels->names[row]);
    if (before != nullptr && (has_same_rows || moved != moved_rows.end())) {
      then.emplace(Scope{*earlier, before->schema->row_metrics,
                         before->first_cell_of_row(has_same_rows ? row : moved->second)});
    }
    put_rates(then, {later, now.schema->row_metrics, now.first_cell_of_row(row)}, unknown_, result);
  }
  return result;
}

}  // namespace tessera::analysis
