#include "stores/sqlite/tables.hpp"

#include <algorithm>
#include <set>

#include <tessera/cells.hpp>
#include <tessera/context.hpp>

#include "stores/sqlite/catalogue.hpp"

namespace tessera::sqlite {
namespace {

/// SQLite's usual limit. A build may allow more, but then others could not read the file.
constexpr int portable_columns = 2000;

/// SQLite ignores the case of ASCII letters in names.
std::string folded(std::string name) {
  std::transform(name.begin(), name.end(), name.begin(), [](char letter) {
    return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter | 0x20) : letter;
  });
  return name;
}

/// A name that is free for a new schema, both as it is and with __rows after it.
std::string free_table_name(const Database& database, std::string wanted) {
  const std::string longest = folded(wanted) + "__rows";
  if (longest.starts_with("sqlite_") || longest.starts_with("tessera__")) wanted.insert(0, "_");
  return stores::first_name(wanted, [&](const std::string& name) {
    return !folded(name).ends_with("__rows") && !is_name_taken(database, name) &&
           !is_name_taken(database, name + "__rows");
  });
}

const char* sql_type(Type type) {
  if (type == Type::text) return "TEXT";
  return widened(type) == Type::f64 ? "REAL" : "INTEGER";
}

/// What one table lacks for a list of metrics. It changes nothing before apply().
class TablePlan {
 public:
  TablePlan(const Database& database, const Schema& schema, std::string table, bool of_rows)
      : database_(database), table_(std::move(table)), of_rows_(of_rows) {
    std::vector<std::string> names = column_names(database, table_);
    exists_ = !names.empty();
    if (!exists_) names = fixed_columns(of_rows);
    // A column with a name of the row id would hide the order of the rows.
    std::set<std::string> taken = {"rowid", "oid", "_rowid_"};
    for (const std::string& name : names) taken.insert(folded(name));
    const auto claim = [&](const std::string& name) { return taken.insert(folded(name)).second; };

    const std::vector<Metric>& metrics = of_rows ? schema.row_metrics : schema.metrics;
    // Before SQLite 3.32 a statement takes only 999 parameters.
    require_room(schema, stores::count_fields(metrics) + fixed_columns(of_rows).size(),
                 SQLITE_LIMIT_VARIABLE_NUMBER);
    const std::vector<StoredColumn> stored = stored_columns(database, table_);
    plan_ = stores::plan_columns(metrics, stored, {claim});
    require_room(schema, names.size() + plan_.added.size(), SQLITE_LIMIT_COLUMN);
  }

  Placement apply() const {
    exists_ ? widen() : create();
    record_columns(database_, table_, plan_.changes);
    Placement placement{table_};
    for (const StoredColumn& column : plan_.columns) placement.columns.push_back(column.name);
    return placement;
  }

 private:
  void require_room(const Schema& schema, size_t columns, int limit_id) const {
    const size_t most = std::min(portable_columns, sqlite3_limit(database_.get(), limit_id, -1));
    if (columns <= most) return;
    throw Rejected("schema '" + schema.name + "' needs " + std::to_string(columns) +
                   " columns in one table, and SQLite allows " + std::to_string(most));
  }

  std::string definition(size_t index) const {
    return sql_name(plan_.columns[index].name) + " " + sql_type(plan_.columns[index].metric.type);
  }

  void create() const {
    std::string sql = "CREATE TABLE " + sql_name(table_) +
                      " (producer TEXT NOT NULL, set_name TEXT NOT NULL, epoch TEXT NOT NULL,"
                      " seq INTEGER NOT NULL, time_ns INTEGER NOT NULL, job_id TEXT";
    sql += of_rows_ ? ", row_label TEXT NOT NULL" : ", component_id INTEGER, app_id INTEGER";
    for (const size_t index : plan_.added) sql += ", " + definition(index);
    database_.execute(sql + ")");

    // A table that somebody renamed keeps its index, and the name of that.
    std::string index = "tessera__key_" + table_;
    while (is_name_taken(database_, index)) index += '_';
    database_.execute("CREATE UNIQUE INDEX " + sql_name(index) + " ON " + sql_name(table_) + " (" +
                      second_sql + ", producer, time_ns, set_name, epoch, seq" +
                      (of_rows_ ? ", row_label)" : ")"));
  }

  void widen() const {
    for (const size_t index : plan_.added) {
      database_.execute("ALTER TABLE " + sql_name(table_) + " ADD COLUMN " + definition(index));
    }
  }

  const Database& database_;
  std::string table_;
  bool of_rows_;
  bool exists_ = false;
  stores::ColumnPlan plan_;
};

}  // namespace

std::vector<std::string> fixed_columns(bool of_rows) {
  if (of_rows) return {"producer", "set_name", "epoch", "seq", "time_ns", "job_id", "row_label"};
  return {"producer", "set_name", "epoch", "seq", "time_ns", "job_id", "component_id", "app_id"};
}

Placements place_layout(const Database& database, const Schema& schema) {
  const std::optional<StoredSchema> known = find_schema(database, schema.name);
  StoredSchema stored =
      known ? *known : StoredSchema{schema.name, free_table_name(database, schema.name)};
  TablePlan own(database, schema, stored.table, false);
  Placements placements;
  if (schema.has_table()) {
    placements.rows = TablePlan(database, schema, stored.rows_table(), true).apply();
    if (stored.row_name.empty()) stored.row_name = schema.row_name;
  }
  placements.own = own.apply();
  record_schema(database, stored);
  return placements;
}

}  // namespace tessera::sqlite
