#include "stores/sqlite/catalogue.hpp"

#include <map>

namespace tessera::sqlite {
namespace {

constexpr int64_t format_version = 1;

constexpr const char* catalogue_tables = R"(
CREATE TABLE tessera__format (version INTEGER NOT NULL);
CREATE TABLE tessera__cursors (store TEXT PRIMARY KEY, cursor TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE tessera__schemas (
  schema_name TEXT PRIMARY KEY,
  table_name TEXT NOT NULL UNIQUE COLLATE NOCASE,
  row_name TEXT
) WITHOUT ROWID;
CREATE TABLE tessera__metrics (
  table_name TEXT NOT NULL COLLATE NOCASE,
  column_name TEXT NOT NULL COLLATE NOCASE,
  metric TEXT NOT NULL,
  element INTEGER,
  type TEXT NOT NULL,
  text_bytes INTEGER,
  kind TEXT NOT NULL,
  unit TEXT NOT NULL,
  help TEXT NOT NULL,
  PRIMARY KEY (table_name, column_name)
) WITHOUT ROWID;
)";

template <class... Values>
std::vector<StoredSchema> select_schemas(const Database& database, const std::string& clause,
                                         const Values&... values) {
  Statement select(database,
                   "SELECT schema_name, table_name, row_name FROM tessera__schemas " + clause);
  std::vector<StoredSchema> schemas;
  for (select.with(values...); select.step();) {
    StoredSchema schema{std::string(select.text(0)), std::string(select.text(1)),
                        std::string(select.text(2))};
    const bool has_rows = !column_names(database, schema.rows_table()).empty();
    if (!has_rows) schema.row_name.clear();
    if (has_rows || !column_names(database, schema.table).empty()) {
      schemas.push_back(std::move(schema));
    }
  }
  return schemas;
}

template <class Value>
std::optional<Value> only_if(bool condition, Value value) {
  return condition ? std::optional(value) : std::nullopt;
}

}  // namespace

bool has_catalogue(const Database& database) {
  if (!is_name_taken(database, "tessera__format")) return false;
  const int64_t version = database.number("SELECT max(version) FROM tessera__format");
  if (version > format_version) {
    throw NewerFormat(database.path() + " has format " + std::to_string(version) +
                      ", from a newer release of Tessera; this one knows format " +
                      std::to_string(format_version));
  }
  return true;
}

void create_catalogue(const Database& database) {
  database.execute(catalogue_tables);
  Statement(database, "INSERT INTO tessera__format VALUES (?)").with(format_version).run();
}

bool is_name_taken(const Database& database, const std::string& name) {
  Statement select(database, "SELECT 1 FROM sqlite_master WHERE name = ? COLLATE NOCASE");
  return select.with(name).step();
}

std::vector<std::string> column_names(const Database& database, const std::string& table) {
  std::vector<std::string> names;
  for (Statement list(database, "PRAGMA table_info(" + sql_name(table) + ")"); list.step();) {
    names.emplace_back(list.text(1));
  }
  return names;
}

std::vector<StoredSchema> stored_schemas(const Database& database) {
  return select_schemas(database, "ORDER BY schema_name");
}

std::optional<StoredSchema> find_schema(const Database& database, const std::string& name) {
  const std::vector<StoredSchema> found = select_schemas(database, "WHERE schema_name = ?", name);
  return found.empty() ? std::nullopt : std::optional(found.front());
}

StoredColumn read_description(const Database& database, const Statement& select) {
  const auto text = [&](int column) { return std::string(select.text(column)); };
  const std::string source = database.path() + ": tessera__metrics";
  return {text(0),
          {text(1), stores::type_named(text(2), source), stores::kind_named(text(3), source),
           text(4), text(5), static_cast<uint32_t>(select.integer(6))},
          only_if(!select.is_null(7), select.integer(7))};
}

Statement& bind_description(Statement& statement, const StoredColumn& column) {
  const Metric& metric = column.metric;
  return statement.with(column.name, metric.name, name_of(metric.type), name_of(metric.kind),
                        metric.unit, metric.help,
                        only_if(metric.type == Type::text, int64_t{metric.length}), column.element);
}

std::vector<StoredColumn> stored_columns(const Database& database, const std::string& table) {
  Statement select(database, std::string("SELECT ") + description_sql +
                                 " FROM tessera__metrics WHERE table_name = ? AND " +
                                 sound_element_sql);
  std::map<std::string, StoredColumn> recorded;
  for (select.with(table); select.step();) {
    recorded[std::string(select.text(0))] = read_description(database, select);
  }
  std::vector<StoredColumn> columns;
  for (const std::string& name : column_names(database, table)) {
    if (auto entry = recorded.extract(name)) columns.push_back(std::move(entry.mapped()));
  }
  return columns;
}

void record_schema(const Database& database, const StoredSchema& schema) {
  Statement(database, "INSERT OR REPLACE INTO tessera__schemas VALUES (?, ?, nullif(?, ''))")
      .with(schema.name, schema.table, schema.row_name)
      .run();
}

void record_columns(const Database& database, const std::string& table,
                    const std::vector<StoredColumn>& columns) {
  Statement insert(database, std::string("INSERT OR REPLACE INTO tessera__metrics (") +
                                 description_sql + ", table_name) VALUES (?,?,?,?,?,?,?,?,?)");
  for (const StoredColumn& column : columns) {
    bind_description(insert, column).bind(9, table);
    insert.run();
  }
}

}  // namespace tessera::sqlite
