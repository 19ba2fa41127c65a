// Turning samples into rows of tables.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <tessera/cells.hpp>

#include "stores/sqlite/tables.hpp"

namespace tessera::sqlite {

/// A statement that inserts into certain columns of a table.
class Insert {
 public:
  Insert(const Database& database, const std::string& sql, size_t values, bool of_rows);

  /// The epoch's text must last until the sample's last run().
  void bind_sample(const tessera_sample& sample, std::string_view epoch);
  void bind_label(const char* label);
  /// These count the values from 0. `type` is widened.
  void bind_number(size_t index, Type type, uint64_t bits);
  void bind_text(size_t index, std::string_view text);
  void bind_null(size_t index);

  /// Returns false if the table has this row already.
  bool run() { return statement_.run() > 0; }

 private:
  /// What a parameter holds. Many values are the same from node to node, and are not bound again.
  struct Bound {
    bool is_null = true;
    uint64_t bits = 0;
  };

  int parameter(size_t index) const { return first_value_ + static_cast<int>(index); }

  Statement statement_;
  std::vector<Bound> bound_;
  int first_value_;
  bool of_rows_;
};

/// Layouts that fill the same columns share a statement, which is large for a wide table.
class Inserts {
 public:
  explicit Inserts(const Database& database) : database_(database) {}

  Insert& get(const std::string& table, const std::vector<std::string>& columns, bool of_rows);

 private:
  const Database& database_;
  std::map<std::string, Insert> by_sql_;
};

/// Inserts a layout's own values, or its rows.
class Inserter {
 public:
  Inserter(Inserts& inserts, const Placement& placement, const std::vector<Metric>& metrics,
           bool of_rows);

  bool overflows() const { return overflow_ != nullptr; }

  /// The epoch's text must last until the sample's last insert().
  void bind_sample(const tessera_sample& sample, std::string_view epoch);
  /// For a row.
  void bind_label(const char* label);
  /// Returns the new rowid, or nothing if the table has this row already.
  std::optional<int64_t> insert(const Database& database, Cells cells, size_t first_cell);

 private:
  struct Value {
    size_t cell;
    uint32_t most_bytes;  ///< Of a text.
    Type type;            ///< Widened.
  };

  void insert_overflow(Cells cells, size_t first_cell);

  Insert* insert_;
  std::vector<Value> values_;
  Insert* overflow_ = nullptr;
  std::vector<std::pair<std::string, Value>> overflowing_;  ///< Each with its key, as JSON.
  std::string json_;
};

}  // namespace tessera::sqlite
