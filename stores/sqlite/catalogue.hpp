// The tables named tessera__*, which say where a database keeps each schema and metric.
// Tables and columns that somebody has dropped are left out of every answer.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <tessera/schema.hpp>

#include "stores/sqlite/database.hpp"

namespace tessera::sqlite {

/// The columns of every table's unique index, in its order. A table of rows adds row_label.
constexpr const char* key_columns = "time_ns, producer, set_name, epoch, seq";

struct StoredSchema {
  std::string name;
  std::string table;
  std::string row_name;  ///< Empty while no layout has had rows.

  std::string rows_table() const { return table + "__rows"; }
};

struct StoredColumn {
  std::string name;
  Metric metric;  ///< Only a text has a length here: the greatest that any layout gave it.
  std::optional<int64_t> element;  ///< Its index, if the metric is an array.

  bool operator==(const StoredColumn&) const = default;
};

/// Whether the values of two metrics of one name can be read alike.
inline bool can_share_column(const Metric& one, const Metric& other) {
  return widened(one.type) == widened(other.type) &&
         (one.unit == other.unit || one.unit.empty() || other.unit.empty());
}

/// Whether the database has a catalogue. Throws if it is of a newer format, or no database.
bool has_catalogue(const Database& database);
void create_catalogue(const Database& database);

/// Whether a table, view or index has this name, in any case.
bool is_name_taken(const Database& database, const std::string& name);
/// All columns of a table, in order. None if there is no such table.
std::vector<std::string> column_names(const Database& database, const std::string& table);

/// Sorted by name.
std::vector<StoredSchema> stored_schemas(const Database& database);
std::optional<StoredSchema> find_schema(const Database& database, const std::string& name);
/// The columns that hold metrics, oldest first.
std::vector<StoredColumn> stored_columns(const Database& database, const std::string& table);

void record_schema(const Database& database, const StoredSchema& schema);
void record_columns(const Database& database, const std::string& table,
                    const std::vector<StoredColumn>& columns);

}  // namespace tessera::sqlite
