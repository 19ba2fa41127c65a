// The SQL layout, and the tables named tessera__*, which say where each schema and metric is.
//
// ClickHouse has no transactions, so the catalogue is a list of changes that only grows. Every
// server has a copy, and the copies are made alike by adding what each lacks.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "stores/clickhouse/server.hpp"
#include "stores/common/columns.hpp"

namespace tessera::clickhouse {

using stores::StoredColumn;
using stores::StoredSchema;

constexpr uint64_t format_version = 1;
constexpr const char* format_view = "tessera__format";
constexpr const char* changes_table = "tessera__changes";
constexpr const char* change_columns =
    "number UInt64, schema_name String, table_name String, row_name String, column_name String, "
    "metric String, element Nullable(Int64), type String, text_bytes UInt32, kind String, "
    "unit String, help String";
constexpr const char* arrivals_table = "tessera__arrivals";
constexpr const char* arrival_columns =
    "written_ns Int64, until_ns UInt64, day Int64, producer String";
constexpr const char* roster_table = "tessera__servers";
constexpr const char* roster_columns = "url String, server_id String";
/// On a cluster with replicas, system.replicas of one replica of each shard.
constexpr const char* replicas_table = "tessera__replicas";

constexpr int64_t day_ns = 86'400'000'000'000;
constexpr const char* day_sql = "intDiv(time_ns, 86400000000000)";
/// Tables are sorted by slices of time, and within a slice by producer. So both one node's day and
/// all nodes' last minute lie in few places.
constexpr int64_t slice_ns = 600'000'000'000;
constexpr const char* slice_sql = "intDiv(time_ns, 600000000000)";

/// A column as ClickHouse knows it.
struct SqlColumn {
  std::string name;
  std::string type;
};

/// The columns that a table has before those of its metrics.
std::vector<SqlColumn> fixed_columns(bool of_rows);
SqlColumn sql_column(const StoredColumn& column);

/// A row of tessera__changes. It describes a column, or if that has no name, a schema.
struct Change {
  uint64_t number = 0;
  StoredSchema schema;  ///< For a column, `table` is the one that has it.
  StoredColumn column;

  std::string encoded() const;
};

/// Encoded changes, in the order of their numbers.
using ChangeSet = std::set<std::pair<uint64_t, std::string>>;

/// How a table keeps its rows, as the server writes it.
struct Engine {
  std::string name;
  std::string full;  ///< With its arguments and clauses.
  std::string partition_key;
  std::string sorting_key;

  bool is_replicated() const { return name.starts_with("Replicated"); }
};

/// What one server has in the database.
struct Survey {
  /// The type of each column of each table and view.
  std::map<std::string, std::map<std::string, std::string>> tables;
  std::map<std::string, Engine> engines;  ///< Only a store asks for these.
  std::string database;
  ChangeSet changes;
  uint64_t change_rows = 0;   ///< With repeats.
  std::string cluster;        ///< Empty for a server on its own.
  std::string server_id;      ///< An older server's sorts first.
  bool has_replicas = false;  ///< Only a store sets this.

  bool has_catalogue() const {
    return tables.contains(format_view) && tables.contains(changes_table);
  }
  /// Whether the table has this column. Throws if that has another type.
  bool has_column(const Server& server, const std::string& table, const SqlColumn& column) const;
};

/// Throws if the database is of a newer format.
Survey survey(Server& server);
/// Whether the catalogue or a table has grown since the survey.
bool is_outdated(const Survey& survey, Server& server);

/// The sum of some changes.
class Catalogue {
 public:
  Catalogue() = default;
  /// Throws if they give one table or column two meanings.
  explicit Catalogue(const ChangeSet& changes);

  /// By name.
  const std::map<std::string, StoredSchema>& schemas() const { return schemas_; }
  bool has_table(const std::string& table) const { return owners_.contains(table); }
  /// The columns that hold metrics, oldest first.
  const std::vector<StoredColumn>& columns(const std::string& table) const;
  uint64_t last_number() const { return last_number_; }

 private:
  void add_schema(const StoredSchema& schema);
  void add_column(const std::string& table, const StoredColumn& column);

  struct Columns {
    std::vector<StoredColumn> list;
    std::map<std::string, size_t> positions;
  };

  std::map<std::string, StoredSchema> schemas_;
  std::map<std::string, std::string> owners_;  ///< The schema of each table.
  std::map<std::string, Columns> columns_;
  uint64_t last_number_ = 0;
};

}  // namespace tessera::clickhouse
