#include "analysis/values.hpp"

#include <charconv>
#include <cmath>

namespace tessera::analysis {

Column::Column(const Sample& sample, bool of_rows, std::string_view name) : cells_(sample.cells()) {
  const SharedSchema& schema = *sample.set->schema;
  size_t cell = of_rows ? schema.own_cells : 0;
  for (const Metric& metric : of_rows ? schema.row_metrics : schema.metrics) {
    size_t element = metric.name == name ? 0 : SIZE_MAX;
    if (metric.is_array() && name.starts_with(metric.name) &&
        name.substr(metric.name.size()).starts_with('[')) {
      std::from_chars(name.begin() + metric.name.size() + 1, name.end(), element);
    }
    if (element < metric.cells()) {
      metric_ = &metric;
      type_ = widened(metric.type);
      numbers_ = type_ == Type::text ? 0 : metric.cells();
      cell_ = cell + element;
      stride_ = of_rows ? schema.row_cells : 0;
      return;
    }
    cell += metric.cells();
  }
}

Number Column::number(size_t row, size_t element) const {
  const Number value = raw(row, element);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::string_view Column::text(size_t row) const {
  const size_t cell = cell_ + row * stride_;
  if (metric_ == nullptr || metric_->type != Type::text || !cells_.has(cell)) return "";
  return cells_.as_text(cell, metric_->length);
}

Number number_of(const Sample& sample, Row row, std::string_view name) {
  return Column(sample, row.has_value(), name).number(row.value_or(0));
}

std::string_view text_of(const Sample& sample, Row row, std::string_view name) {
  return Column(sample, row.has_value(), name).text(row.value_or(0));
}

}  // namespace tessera::analysis
