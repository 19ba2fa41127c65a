#include "stores/sqlite/tables.hpp"

#include <algorithm>
#include <set>

#include <tessera/cells.hpp>
#include <tessera/context.hpp>

#include "stores/sqlite/catalogue.hpp"
#include "stores/sqlite/overflow.hpp"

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

/// `columns` are the definitions that follow the fixed ones, each after a comma.
void create_table(const Database& database, const std::string& table, bool of_rows,
                  const std::string& columns) {
  std::string sql = "CREATE TABLE " + sql_name(table) +
                    " (producer TEXT NOT NULL, set_name TEXT NOT NULL, epoch TEXT NOT NULL,"
                    " seq INTEGER NOT NULL, time_ns INTEGER NOT NULL, job_id TEXT";
  sql += of_rows ? ", row_label TEXT NOT NULL" : ", component_id INTEGER, app_id INTEGER";
  database.execute(sql + columns + ")");

  // A table that somebody renamed keeps its index, and the name of that.
  std::string index = "tessera__key_" + table;
  while (is_name_taken(database, index)) index += '_';
  database.execute("CREATE UNIQUE INDEX " + sql_name(index) + " ON " + sql_name(table) + " (" +
                   second_sql + ", producer, time_ns, set_name, epoch, seq" +
                   (of_rows ? ", row_label)" : ")"));
}

/// What one table lacks for a list of metrics. It changes nothing before apply().
class TablePlan {
 public:
  TablePlan(const Database& database, const Schema& schema, std::string table, bool of_rows)
      : database_(database),
        table_(std::move(table)),
        of_rows_(of_rows),
        overflow_(database, table_) {
    std::vector<std::string> names = column_names(database, table_);
    exists_ = !names.empty();
    if (!exists_) names = fixed_columns(of_rows);
    // A column with a name of the row id would hide the order of the rows.
    std::set<std::string> taken = {"rowid", "oid", "_rowid_"};
    for (const std::string& name : names) taken.insert(folded(name));
    const auto claim = [&](const std::string& name) {
      return !overflow_.has(name) && taken.insert(folded(name)).second;
    };

    const std::vector<Metric>& metrics = of_rows ? schema.row_metrics : schema.metrics;
    std::vector<StoredColumn> stored = stored_columns(database, table_);
    for (StoredColumn& column : overflow_.columns_of(metrics)) {
      overflowing_.insert(column.name);
      stored.push_back(std::move(column));
    }
    plan_ = stores::plan_columns(metrics, stored, {claim});
    divide_added(schema, names.size());
  }

  Placement apply(std::chrono::nanoseconds now) {
    exists_ ? widen() : create();
    std::erase_if(plan_.changes, [&](const StoredColumn& column) { return overflows(column); });
    record_columns(database_, table_, plan_.changes);

    Placement placement{table_};
    std::vector<StoredColumn> overflowing;
    for (const StoredColumn& column : plan_.columns) {
      placement.columns.push_back({column.name, overflows(column)});
      if (overflows(column)) overflowing.push_back(column);
    }
    if (overflowing.empty()) return placement;
    overflow_.record(overflowing, now);
    if (!is_name_taken(database_, overflow_table(table_)))
      create_table(database_, overflow_table(table_), of_rows_, ", metrics TEXT NOT NULL");
    return placement;
  }

 private:
  bool overflows(const StoredColumn& column) const { return overflowing_.contains(column.name); }

  size_t limit(int limit_id) const {
    return std::min(portable_columns, sqlite3_limit(database_.get(), limit_id, -1));
  }

  /// Leaves in the plan the new columns that the table has room for. The others overflow.
  void divide_added(const Schema& schema, size_t table_columns) {
    const size_t parameters = fixed_columns(of_rows_).size() - plan_.added.size() +
                              std::ranges::count_if(plan_.columns, [&](const StoredColumn& column) {
                                return !overflows(column);
                              });
    // Before SQLite 3.32 a statement takes only 999 parameters.
    const size_t most_parameters = limit(SQLITE_LIMIT_VARIABLE_NUMBER);
    if (parameters > most_parameters) {
      throw Rejected("schema '" + schema.name + "' fills " + std::to_string(parameters) +
                     " columns at once, and this SQLite allows " + std::to_string(most_parameters));
    }
    const size_t most_columns = std::max(limit(SQLITE_LIMIT_COLUMN), table_columns);
    const size_t room = std::min(most_columns - table_columns, most_parameters - parameters);
    for (; plan_.added.size() > room; plan_.added.pop_back())
      overflowing_.insert(plan_.columns[plan_.added.back()].name);
  }

  std::string definition(size_t index) const {
    return sql_name(plan_.columns[index].name) + " " + sql_type(plan_.columns[index].metric.type);
  }

  void create() const {
    std::string columns;
    for (const size_t index : plan_.added) columns += ", " + definition(index);
    create_table(database_, table_, of_rows_, columns);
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
  OverflowCatalogue overflow_;
  std::set<std::string> overflowing_;  ///< Names of columns.
  stores::ColumnPlan plan_;
};

}  // namespace

std::vector<std::string> fixed_columns(bool of_rows) {
  if (of_rows) return {"producer", "set_name", "epoch", "seq", "time_ns", "job_id", "row_label"};
  return {"producer", "set_name", "epoch", "seq", "time_ns", "job_id", "component_id", "app_id"};
}

Placements place_layout(const Database& database, const Schema& schema,
                        std::chrono::nanoseconds now) {
  const std::optional<StoredSchema> known = find_schema(database, schema.name);
  StoredSchema stored =
      known ? *known : StoredSchema{schema.name, free_table_name(database, schema.name)};
  TablePlan own(database, schema, stored.table, false);
  Placements placements;
  if (schema.has_table()) {
    placements.rows = TablePlan(database, schema, stored.rows_table(), true).apply(now);
    if (stored.row_name.empty()) stored.row_name = schema.row_name;
  }
  placements.own = own.apply(now);
  record_schema(database, stored);
  return placements;
}

}  // namespace tessera::sqlite
