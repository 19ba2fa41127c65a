#pragma once

#include <json/reader.h>

#include <memory>
#include <string>

#include "stores/common/column_decoder.hpp"
#include "stores/sqlite/database.hpp"

namespace tessera::stores {

/// Reads a decoder's columns from one table of an SQLite store, and from that table's overflow.
class SqliteLines {
 public:
  /// The decoder has the table's real columns first, and must outlive this.
  SqliteLines(const sqlite::Database& database, const std::string& table, bool of_rows,
              ColumnDecoder& decoder);

  /// What to SELECT from the table, each after a comma.
  const std::string& select_list() const { return select_list_; }

  /// Gives the decoder the statement's current result, in which that list begins at `first_column`.
  void add_line(const sqlite::Statement& statement, int first_column);

 private:
  void read_overflow(std::string_view json, std::span<ColumnDecoder::Value> line);

  ColumnDecoder& decoder_;
  std::string source_;
  std::string select_list_;
  size_t real_columns_ = 0;
  std::unique_ptr<Json::CharReader> parser_{Json::CharReaderBuilder().newCharReader()};
};

}  // namespace tessera::stores
