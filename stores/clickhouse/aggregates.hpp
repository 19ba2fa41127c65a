#pragma once

#include "analysis/rollup.hpp"
#include "stores/clickhouse/row_binary.hpp"
#include "stores/clickhouse/runs.hpp"

namespace tessera::stores {

/// What the server computes of one table's columns for a step, and how a rollup holds that.
class Aggregates {
 public:
  Aggregates(std::vector<clickhouse::StoredColumn> columns, const analysis::Steps& steps);

  /// False if a metric has several forms, or there are too many for one query.
  bool is_possible() const;
  const std::vector<clickhouse::StoredColumn>& columns() const { return columns_; }
  const std::vector<Metric>& metrics() const { return metrics_; }

  /// What an inner query must select for functions(), with a comma before each: of the table's
  /// lines, or for rates of the lines of runs. It must also give `_time`.
  const std::string& terms() const { return terms_; }
  /// With a comma before each.
  const std::string& functions() const { return functions_; }
  /// Takes what functions() gave, and appends the cells of a set's own values or of a row. A cell
  /// with a last value has that value's time as its span.
  void read(clickhouse::Values& values, std::vector<analysis::Rollup::Cell>& cells) const;

 private:
  struct Place {
    size_t metric;
    size_t cell;
  };

  bool gives_last(const Metric& metric) const;
  bool find_places();
  void add_sql(size_t column);

  std::vector<clickhouse::StoredColumn> columns_;
  analysis::Steps steps_;
  std::vector<Metric> metrics_;
  std::vector<Place> places_;  ///< For each column.
  bool has_places_ = false;
  std::string terms_;
  std::string functions_;
};

}  // namespace tessera::stores
