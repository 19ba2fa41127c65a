// SQL that sets each line beside the one before it in its series, so that the server can tell how
// counters grew. Release 18.16 has no window functions, so it goes through sorted arrays.
#pragma once

#include <functional>

#include "stores/clickhouse/pager.hpp"

namespace tessera::stores {

/// Samples of one epoch that have successive seqs.
struct Run {
  std::string producer;
  std::string set;
  std::string epoch;
  uint64_t first_seq = 0;
  uint64_t last_seq = 0;
  Period period;       ///< Holds them, and the sample before the first.
  uint64_t lines = 0;  ///< That they have in the table.
};

/// For SQL that reads a line of a run. A column is given by its index.
namespace in_run {

constexpr const char* seq = "_n.1";
constexpr const char* time_ns = "_n.2";
constexpr const char* row_index = "_n.3";
constexpr const char* span_ns = "(_n.2 - _p.2)";

std::string has(size_t column);
std::string value(size_t column);
/// These two are growth() of core/model/counters.hpp.
std::string has_growth(size_t column, const Metric& metric);
std::string growth(size_t column, const Metric& metric);

}  // namespace in_run

/// A column's value, with 0 or an empty text for NULL.
std::string value_sql(const clickhouse::StoredColumn& column);

/// The lines of some runs in one table.
struct RunLines {
  std::string table;  ///< As SQL.
  bool of_rows = false;
  std::vector<clickhouse::StoredColumn> columns;

  /// How many lines one query can take, for the server's memory. A longer run should be cut.
  uint64_t most_lines() const;

  /// Calls `query` with what follows a FROM, as often as the runs need. There, `_run` is the index
  /// of a line's run, and `row_label` is known if the table has rows.
  void for_each_source(const std::vector<Run>& runs,
                       const std::function<void(const std::string&)>& query) const;
};

}  // namespace tessera::stores
