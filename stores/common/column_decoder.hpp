#pragma once

#include <span>
#include <string>
#include <vector>

#include "stores/common/columns.hpp"

namespace tessera::stores {

/// Turns the columns of one table back into metrics and cells, a sample at a time.
///
/// Where layouts disagreed on a metric's type or unit, the table holds it in several forms. A
/// sample has values in one of them at most, and gets that one.
class ColumnDecoder {
 public:
  /// For each metric, the index of a form.
  using Choice = std::vector<size_t>;
  struct Value {
    bool present = false;
    uint64_t bits = 0;  ///< As in a cell.
    std::string text;
  };

  ColumnDecoder() = default;
  explicit ColumnDecoder(std::vector<stores::StoredColumn> columns);

  const std::vector<stores::StoredColumn>& columns() const { return columns_; }

  void begin_sample() { lines_ = 0; }
  /// Makes room for a line of the table. The caller sets each of its values, one for each column.
  std::span<Value> add_line();

  /// For the lines that were added. Of thousands of metrics, it leaves out those that are absent.
  Choice choose() const;
  Choice first_forms() const { return Choice(forms_.size()); }
  std::vector<Metric> metrics(const Choice& choice) const;
  /// Puts all lines into a set, one after another from `cell` on.
  void put_lines(const Choice& choice, tessera_set& set, size_t cell) const;

 private:
  struct Form {
    Metric metric;
    std::vector<size_t> columns;  ///< One, or one for each element of an array.
  };

  void assign_form(std::vector<Form>& forms, size_t index) const;
  const Value& value(size_t line, size_t column) const {
    return values_[line * columns_.size() + column];
  }

  std::vector<stores::StoredColumn> columns_;
  std::vector<std::vector<Form>> forms_;  ///< For each metric.
  std::vector<Value> values_;
  size_t lines_ = 0;
};

/// The metrics that these columns hold, each once.
std::vector<Metric> metrics_in(std::vector<stores::StoredColumn> columns);

}  // namespace tessera::stores
