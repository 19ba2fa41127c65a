#pragma once

#include <map>

#include "stores/clickhouse/overflow.hpp"
#include "stores/clickhouse/pager.hpp"
#include "stores/common/column_decoder.hpp"

namespace tessera::stores {

/// The name and the type of a metric in a table's overflow columns.
using OverflowMetric = std::pair<std::string, std::string>;

/// Those that the table's lines have had, sorted.
std::vector<OverflowMetric> list_overflow(clickhouse::Server& server, const std::string& table);
/// Appends a column for each of the metric's values, as if the table had those.
void append_columns(std::vector<stores::StoredColumn>& columns, const OverflowMetric& metric);

/// Reads the selected values of a table's lines, from its columns and from its overflow.
class LineReader {
 public:
  LineReader() = default;
  /// `patterns` are Selection::metrics, and must outlive it.
  LineReader(std::vector<stores::StoredColumn> columns, const std::vector<std::string>& patterns);

  /// Makes it read the table's overflow too.
  void add_overflow(clickhouse::Server& server, const std::string& table);

  bool may_have_values() const { return stored_count_ > 0 || has_overflow_; }
  /// Appends what must be asked for, in the order in which it is read.
  void add_to(Pager::Request& request) const;

  /// Looks at the overflow of a line, or of none if that is empty. Returns whether columns()
  /// changed.
  bool follow(std::string_view line);
  const std::vector<stores::StoredColumn>& columns() const { return columns_; }

  /// The decoder has columns(), as they are for this line.
  void add_line(ColumnDecoder& decoder, clickhouse::Values values) const;

 private:
  bool selects(const std::string& name) const;

  const std::vector<std::string>* patterns_ = nullptr;
  /// The table's own, then those that each line is given, then those of the current line alone.
  std::vector<stores::StoredColumn> columns_;
  size_t stored_count_ = 0;
  size_t common_count_ = 0;
  bool has_overflow_ = false;
  size_t overflow_bytes_ = 0;
  std::map<OverflowMetric, size_t> common_;  ///< The first column of each.
  std::vector<OverflowMetric> current_;
  std::vector<size_t> first_columns_;  ///< For each of current_. SIZE_MAX if it is not selected.
};

}  // namespace tessera::stores
