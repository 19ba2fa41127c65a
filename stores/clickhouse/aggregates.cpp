#include "stores/clickhouse/aggregates.hpp"

#include <algorithm>
#include <set>

#include "core/base/format.hpp"
#include "stores/common/column_decoder.hpp"

namespace tessera::stores {
namespace {

using analysis::Statistic;

/// These keep a query within the server's default limits on its size and its elements.
constexpr size_t most_columns = 300;
constexpr size_t most_sql_bytes = 150 << 10;

}  // namespace

Aggregates::Aggregates(std::vector<clickhouse::StoredColumn> columns, const analysis::Steps& steps)
    : columns_(std::move(columns)), steps_(steps), metrics_(metrics_in(columns_)) {
  has_places_ = columns_.size() <= most_columns && find_places();
  if (!has_places_) return;
  if (steps_.of_rates) {
    terms_ =
        fmt::format(", toUInt64(least({}, {})) AS _weight", in_run::span_ns, steps_.length.count());
  }
  for (size_t column = 0; column < columns_.size(); ++column) add_sql(column);
}

bool Aggregates::is_possible() const {
  size_t bytes = terms_.size() + functions_.size();
  for (const clickhouse::StoredColumn& column : columns_) bytes += 2 * column.name.size();
  return has_places_ && bytes <= most_sql_bytes;
}

bool Aggregates::gives_last(const Metric& metric) const {
  return !(steps_.of_rates && metric.is_counter()) && !analysis::is_averaged(metric);
}

bool Aggregates::find_places() {
  std::set<size_t> taken;
  for (const clickhouse::StoredColumn& column : columns_) {
    const auto metric = std::ranges::find(metrics_, column.metric.name, &Metric::name);
    const auto element = static_cast<size_t>(column.element.value_or(0));
    const Place place{static_cast<size_t>(metric - metrics_.begin()),
                      count_cells({metrics_.begin(), metric}) + element};
    if (!can_share_column(*metric, column.metric) || element >= metric->cells() ||
        column.element.has_value() != metric->is_array() || !taken.insert(place.cell).second) {
      return false;
    }
    // Such a gauge counts by its sample's span, which a row that has just come cannot tell.
    if (steps_.of_rates && analysis::is_averaged(*metric) && analysis::counts_by_span(*metric))
      return false;
    places_.push_back(place);
  }
  return true;
}

/// Each column gives a weight, which is 0 if it has no value, and then a sum or a value. Between
/// them, a last value has its time.
void Aggregates::add_sql(size_t column) {
  const Metric& metric = metrics_[places_[column].metric];
  const bool is_rate = steps_.of_rates && metric.is_counter();
  std::string has = in_run::has(column);
  std::string value = in_run::value(column);
  if (is_rate) {
    has = in_run::has_growth(column, metric);
    value = fmt::format("{} / ({} / 1e9)", in_run::growth(column, metric), in_run::span_ns);
  } else if (!steps_.of_rates) {
    has = "isNotNull(" + clickhouse::sql_name(columns_[column].name) + ")";
    value = value_sql(columns_[column]);
  }
  terms_ += fmt::format(", {1} AS _h{0}, {2} AS _v{0}", column, has, value);

  const char* function =
      is_rate ? "sumIf(_v{0} * _weight, _h{0})" : "sumIf(toFloat64(_v{0}), _h{0})";
  if (steps_.statistic == Statistic::min) function = "minIf(_v{0}, _h{0})";
  if (steps_.statistic == Statistic::max) function = "maxIf(_v{0}, _h{0})";
  if (gives_last(metric)) function = "maxIf(_time, _h{0}), argMaxIf(_v{0}, _time, _h{0})";
  functions_ += fmt::format(", {}_h{}), ", is_rate ? "sumIf(_weight, " : "countIf(", column);
  functions_ += fmt::vformat(function, fmt::make_format_args(column));
}

void Aggregates::read(clickhouse::Values& values,
                      std::vector<analysis::Rollup::Cell>& cells) const {
  const size_t first = cells.size();
  cells.resize(first + count_cells(metrics_));
  for (const Place& place : places_) {
    const Metric& metric = metrics_[place.metric];
    const uint64_t weight = values.number();
    const Nanos time(gives_last(metric) ? values.number<int64_t>() : 0);
    if (metric.type != Type::text) {
      const uint64_t bits = values.number();
      cells[first + place.cell] = {weight, bits, bits, std::bit_cast<double>(bits), 0, time};
      continue;
    }
    std::string text(values.text().substr(0, metric.length));
    text.resize(metric.cells() * sizeof(uint64_t));
    clickhouse::Values words(text);
    for (size_t part = 0; part < metric.cells(); ++part)
      cells[first + place.cell + part] = {.count = weight, .value = words.number(), .span = time};
  }
}

}  // namespace tessera::stores
