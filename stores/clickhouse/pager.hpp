#pragma once

#include <compare>

#include "stores/clickhouse/catalogue.hpp"
#include "stores/common/reading.hpp"

namespace tessera::stores {

/// The condition that time_ns is in a period, in a form that uses the table's index. Empty for all
/// time.
std::string period_sql(Period period);
std::string where_sql(const std::string& condition);

/// The first and last time_ns of the lines that meet a condition, if there are any.
std::optional<std::pair<Nanos, Nanos>> time_range(clickhouse::Server& server,
                                                  const std::string& table,
                                                  const std::string& condition);

/// Reads a table's lines in the order of their keys, each key once. Every page is a query of its
/// own, so neither end needs much memory, and the server does not wait for a slow consumer.
class Pager {
 public:
  struct Key {
    int64_t time_ns = 0;
    std::string_view producer;
    std::string_view set;
    std::string_view epoch;
    uint64_t seq = 0;

    std::strong_ordering operator<=>(const Key&) const = default;
  };
  /// Valid until the next page.
  struct Line {
    Key key;
    uint64_t row_index = 0;
    std::string_view values;  ///< Of the request's columns, in RowBinary.
  };
  struct Request {
    std::string table;
    bool of_rows = false;
    std::vector<clickhouse::SqlColumn> columns;
    size_t text_bytes = 0;  ///< The most that a line's metrics can hold.
    std::string condition;  ///< Empty, or begins with AND.
    bool newest_first = false;
  };

  /// Where a pager stands. A copy lets another go on from there.
  struct Position {
    Period rest;
    std::string after;  ///< Empty, or the condition that leaves out the keys already read.
    uint64_t span = clickhouse::slice_ns;  ///< Of the next query, in nanoseconds.
    size_t limit = SIZE_MAX;               ///< Lines in the next page, if memory allows.
  };

  Pager(clickhouse::Server& server, Request request, Position position);
  Pager(const Pager&) = delete;
  Pager& operator=(const Pager&) = delete;

  const Position& position() const { return position_; }
  /// The next lines. None only at the end.
  const std::vector<Line>& next_page();

 private:
  Period next_window() const;
  std::string key_sql(const char* direction) const;
  size_t fetch(Period window);
  void go_on_after(const Line& last);
  void go_past(Period window);

  clickhouse::Server& server_;
  Request request_;
  Position position_;
  size_t most_lines_;
  std::string answer_;
  std::vector<Line> lines_;
};

}  // namespace tessera::stores
