// Reading a sample's values by name.
#pragma once

#include <optional>
#include <string_view>

#include "core/model/sample.hpp"

namespace tessera::analysis {

using Number = std::optional<double>;
/// A row's index, or nothing for the set's own values.
using Row = std::optional<size_t>;

inline double as_number(Cells cells, size_t cell, Type type) {
  if (widened(type) == Type::f64) return cells.as_double(cell);
  return widened(type) == Type::s64 ? static_cast<double>(cells.as_signed(cell))
                                    : static_cast<double>(cells.as_unsigned(cell));
}

/// Calls visit(metric, cell) for each cell, counted from 0.
template <class Visit>
void for_each_cell(const std::vector<Metric>& metrics, Visit visit) {
  size_t cell = 0;
  for (const Metric& metric : metrics) {
    for (const size_t end = cell + metric.cells(); cell < end; ++cell) visit(metric, cell);
  }
}

/// One metric of a sample, which is looked up once and can then be read in each row.
class Column {
 public:
  /// `name` may be an array's element, as NAME[INDEX]. The sample must outlive the column.
  Column(const Sample& sample, bool of_rows, std::string_view name);

  /// Nothing if the value is absent. A rate that is unknown is NaN. For an array that was named
  /// without an index, `element` chooses the element.
  [[gnu::always_inline]] Number raw(size_t row = 0, size_t element = 0) const {
    const size_t cell = cell_ + row * stride_ + element;
    if (element >= numbers_ || !cells_.has(cell)) return std::nullopt;
    return as_number(cells_, cell, type_);
  }
  /// Nothing unless the value is a finite number.
  Number number(size_t row = 0, size_t element = 0) const;
  /// Empty if the value is absent.
  std::string_view text(size_t row = 0) const;

  /// Of an array. It is 0 if the sample has no such metric.
  size_t elements() const { return metric_ != nullptr ? metric_->cells() : 0; }

 private:
  Cells cells_;
  const Metric* metric_ = nullptr;
  Type type_ = Type::u64;  ///< Widened.
  size_t numbers_ = 0;     ///< In each row.
  size_t cell_ = 0;
  size_t stride_ = 0;
};

Number number_of(const Sample& sample, Row row, std::string_view name);
std::string_view text_of(const Sample& sample, Row row, std::string_view name);

}  // namespace tessera::analysis
