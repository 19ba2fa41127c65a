// The tables named tessera__*, which say where a database keeps each schema and metric.
// Tables and columns that somebody has dropped are left out of every answer.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "stores/common/columns.hpp"
#include "stores/sqlite/database.hpp"

namespace tessera::sqlite {

/// What tells one sample from another. A table of rows adds row_label.
constexpr const char* key_columns = "time_ns, producer, set_name, epoch, seq";

/// Each table has one index: by this, then by producer, then by the rest of the key. So new entries
/// land in its last few pages, and yet a node's samples take one seek for each second. Longer spans
/// would spread a commit over many pages. SQLite uses the index only for this very expression.
constexpr const char* second_sql = "time_ns / 1000000000";

constexpr int64_t second_of(int64_t time_ns) {
  return time_ns / 1'000'000'000;
}

using stores::StoredColumn;
using stores::StoredSchema;

struct NewerFormat : std::runtime_error {
  using runtime_error::runtime_error;
};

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

/// What tessera__metrics and tessera__overflow_metrics say of a column, in SQL and back.
constexpr const char* description_sql =
    "column_name, metric, type, kind, unit, help, text_bytes, element";
constexpr const char* sound_element_sql = "ifnull(element, 0) BETWEEN 0 AND 65535";
StoredColumn read_description(const Database& database, const Statement& select);
/// Starts the statement again, with the description as its parameters 1 to 8.
Statement& bind_description(Statement& statement, const StoredColumn& column);

void record_schema(const Database& database, const StoredSchema& schema);
void record_columns(const Database& database, const std::string& table,
                    const std::vector<StoredColumn>& columns);

}  // namespace tessera::sqlite
