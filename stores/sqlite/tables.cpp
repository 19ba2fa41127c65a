#include "stores/sqlite/tables.hpp"

#include <algorithm>
#include <map>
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
  std::string name = wanted;
  for (int n = 2; folded(name).ends_with("__rows") || is_name_taken(database, name) ||
                  is_name_taken(database, name + "__rows");
       ++n) {
    name = wanted + "_" + std::to_string(n);
  }
  return name;
}

const char* sql_type(Type type) {
  if (type == Type::text) return "TEXT";
  return widened(type) == Type::f64 ? "REAL" : "INTEGER";
}

/// A description that fits both.
StoredColumn merged(StoredColumn column, const Metric& metric) {
  if (column.metric.type != metric.type) column.metric.type = widened(metric.type);
  column.metric.length = std::max(column.metric.length, metric.length);
  if (column.metric.unit.empty()) column.metric.unit = metric.unit;
  if (column.metric.help.empty()) column.metric.help = metric.help;
  return column;
}

/// The column that a field would get in a table of its own.
StoredColumn ideal_column(const Field& field, int64_t element) {
  StoredColumn column{field.name, *field.metric};
  if (field.metric->is_array()) {
    column.element = element;
    column.metric.length = 0;
  }
  return column;
}

/// What one table lacks for a list of metrics. It changes nothing before apply().
class TablePlan {
 public:
  TablePlan(const Database& database, const Schema& schema, std::string table, bool of_rows)
      : database_(database), table_(std::move(table)), of_rows_(of_rows) {
    std::vector<std::string> names = column_names(database, table_);
    exists_ = !names.empty();
    if (!exists_) names = {"producer", "set_name", "epoch", "seq", "time_ns", "job_id"};
    if (!exists_ && of_rows) names.emplace_back("row_label");
    // A column with a name of the row id would hide the order of the rows.
    taken_ = {"rowid", "oid", "_rowid_"};
    for (const std::string& name : names) taken_.insert(folded(name));

    const std::vector<Metric>& metrics = of_rows ? schema.row_metrics : schema.metrics;
    size_t fields = 0;
    for (const Metric& metric : metrics) fields += metric.is_array() ? metric.length : 1;
    // Before SQLite 3.32 a statement takes only 999 parameters.
    require_room(schema, fields + (of_rows ? 7 : 6), SQLITE_LIMIT_VARIABLE_NUMBER);
    match(fields_of(metrics));
    require_room(schema, names.size() + added_.size(), SQLITE_LIMIT_COLUMN);
    name_added_columns();
  }

  Placement apply() {
    exists_ ? widen() : create();
    for (const size_t index : added_) to_record_.push_back(columns_[index]);
    record_columns(database_, table_, to_record_);
    Placement placement{table_};
    for (const StoredColumn& column : columns_) placement.columns.push_back(column.name);
    return placement;
  }

 private:
  void require_room(const Schema& schema, size_t columns, int limit_id) const {
    const size_t most = std::min(portable_columns, sqlite3_limit(database_.get(), limit_id, -1));
    if (columns <= most) return;
    throw Rejected("schema '" + schema.name + "' needs " + std::to_string(columns) +
                   " columns in one table, and SQLite allows " + std::to_string(most));
  }

  void match(const std::vector<Field>& fields) {
    using Key = std::pair<std::string, std::optional<int64_t>>;
    std::multimap<Key, StoredColumn> stored;
    for (const StoredColumn& column : stored_columns(database_, table_)) {
      stored.emplace(Key(column.metric.name, column.element), column);
    }
    int64_t element = 0;
    for (size_t i = 0; i < fields.size(); ++i) {
      element = i > 0 && fields[i].metric == fields[i - 1].metric ? element + 1 : 0;
      const StoredColumn wanted = ideal_column(fields[i], element);
      const auto [first, last] = stored.equal_range({wanted.metric.name, wanted.element});
      const auto found = std::find_if(first, last, [&](const auto& entry) {
        return can_share_column(entry.second.metric, wanted.metric);
      });
      if (found == last) {
        added_.push_back(i);
        columns_.push_back(wanted);
      } else {
        columns_.push_back(merged(found->second, wanted.metric));
        if (columns_.back() != found->second) to_record_.push_back(columns_.back());
      }
    }
  }

  /// Exact names are given out first, so that no made-up name takes one away.
  void name_added_columns() {
    const auto claim = [&](const std::string& name) { return taken_.insert(folded(name)).second; };
    std::vector<std::string*> clashing;
    for (const size_t index : added_) {
      if (!claim(columns_[index].name)) clashing.push_back(&columns_[index].name);
    }
    for (std::string* name : clashing) {
      int n = 2;
      while (!claim(*name + "_" + std::to_string(n))) ++n;
      *name += "_" + std::to_string(n);
    }
  }

  std::string definition(size_t index) const {
    return sql_name(columns_[index].name) + " " + sql_type(columns_[index].metric.type);
  }

  void create() const {
    std::string sql = "CREATE TABLE " + sql_name(table_) +
                      " (producer TEXT NOT NULL, set_name TEXT NOT NULL, epoch TEXT NOT NULL,"
                      " seq INTEGER NOT NULL, time_ns INTEGER NOT NULL, job_id TEXT";
    if (of_rows_) sql += ", row_label TEXT NOT NULL";
    for (const size_t index : added_) sql += ", " + definition(index);
    database_.execute(sql + ")");

    // A table that somebody renamed keeps its index, and the name of that.
    std::string index = "tessera__key_" + table_;
    while (is_name_taken(database_, index)) index += '_';
    // With time first, new entries go to the end of the index, and the oldest are at its start.
    database_.execute("CREATE UNIQUE INDEX " + sql_name(index) + " ON " + sql_name(table_) + " (" +
                      key_columns + (of_rows_ ? ", row_label)" : ")"));
  }

  void widen() const {
    for (const size_t index : added_) {
      database_.execute("ALTER TABLE " + sql_name(table_) + " ADD COLUMN " + definition(index));
    }
  }

  const Database& database_;
  std::string table_;
  bool of_rows_;
  bool exists_ = false;
  std::set<std::string> taken_;
  std::vector<StoredColumn> columns_;  ///< One for each field.
  std::vector<size_t> added_;          ///< Those of columns_ that the table lacks.
  std::vector<StoredColumn> to_record_;
};

}  // namespace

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
