#pragma once

#include <string>
#include <vector>

#include "stores/sqlite/catalogue.hpp"

namespace tessera::query {

/// Turns the columns of one table back into metrics and cells, a sample at a time.
///
/// Where layouts disagreed on a metric's type or unit, the table holds it in several forms. A
/// sample has values in one of them at most, and gets that one.
class ColumnDecoder {
 public:
  /// For each metric, the index of a form.
  using Choice = std::vector<size_t>;

  ColumnDecoder() = default;
  explicit ColumnDecoder(std::vector<sqlite::StoredColumn> columns);

  const std::vector<sqlite::StoredColumn>& columns() const { return columns_; }
  /// The columns for a SELECT, each after a comma.
  std::string select_list() const;

  void begin_sample() { lines_ = 0; }
  /// Keeps the statement's current result, in which the columns begin at `first_column`.
  void add_line(const sqlite::Statement& statement, int first_column);

  Choice choose() const;
  std::vector<Metric> metrics(const Choice& choice) const;
  /// Puts all lines into a set, one after another from `cell` on.
  void put_lines(const Choice& choice, tessera_set& set, size_t cell) const;

 private:
  struct Form {
    Metric metric;
    std::vector<size_t> columns;  ///< One, or one for each element of an array.
  };
  struct Value {
    bool present = false;
    uint64_t bits = 0;
    std::string text;
  };

  void assign_form(std::vector<Form>& forms, size_t index) const;
  const Value& value(size_t line, size_t column) const {
    return values_[line * columns_.size() + column];
  }

  std::vector<sqlite::StoredColumn> columns_;
  std::vector<std::vector<Form>> forms_;  ///< For each metric.
  std::vector<Value> values_;
  size_t lines_ = 0;
};

}  // namespace tessera::query
