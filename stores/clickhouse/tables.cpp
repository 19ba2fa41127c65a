#include "stores/clickhouse/tables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include <tessera/context.hpp>

namespace tessera::clickhouse {
namespace {

/// Each column costs the server four open files and their buffers, in every insert and merge.
constexpr size_t most_columns = 2000;
/// Keeps a statement that names all columns within the server's default max_query_size.
constexpr size_t most_bytes_of_names = 64 << 10;
/// Names become file names, with suffixes, and with three bytes for each odd character.
constexpr size_t most_escaped_bytes = 150;

bool is_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
}

/// A dot would make a name part of a nested column. With quotes, commas or blanks it could equal
/// the text of an expression, and be taken for the result of that.
std::string legal_name(const std::string& name) {
  std::string legal;
  size_t escaped = 0;
  for (const char letter : name) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool odd =
        byte >= 0x80 || std::string_view("#()[]:/+-%@").find(letter) != std::string::npos;
    escaped += odd ? 3 : 1;
    // No cut in the middle of a character, unless this is no UTF-8.
    if (escaped > most_escaped_bytes + ((byte & 0xc0) == 0x80 ? 9 : 0)) break;
    legal += odd || is_letter(letter) || (letter >= '0' && letter <= '9') ? letter : '_';
  }
  return legal;
}

/// ClickHouse's own columns begin with an underscore, and a number would be taken for itself.
std::string legal_column_name(const std::string& name) {
  const bool begins_well = is_letter(name[0]) || static_cast<unsigned char>(name[0]) >= 0x80;
  return legal_name(begins_well ? name : "m_" + name);
}

std::vector<std::string> all_tables_of(const std::string& table) {
  return {table, table + "__local", table + "__rows", table + "__rows__local"};
}

std::string free_table_name(const std::string& schema, const Catalogue& catalogue,
                            const std::vector<Survey>& surveys) {
  std::string wanted = legal_name(schema);
  if ((wanted + "__rows").starts_with("tessera__")) wanted.insert(0, "_");
  return stores::first_name(wanted, [&](const std::string& name) {
    for (const std::string& table : all_tables_of(name)) {
      const auto has_it = [&](const Survey& survey) { return survey.tables.contains(table); };
      if (std::any_of(surveys.begin(), surveys.end(), has_it)) return false;
    }
    return !name.ends_with("__rows") && !name.ends_with("__local") && !catalogue.has_table(name);
  });
}

void require_within(const Schema& schema, size_t needed, size_t most, const char* things) {
  if (needed <= most) return;
  throw Rejected(fmt::format("schema '{}' needs {} {} in one table, and the limit is {}",
                             schema.name, needed, things, most));
}

stores::ColumnPlan plan_table(const Schema& schema, const std::string& table, bool of_rows,
                              const Catalogue& catalogue, const std::vector<Survey>& surveys) {
  const std::vector<Metric>& metrics = of_rows ? schema.row_metrics : schema.metrics;
  const std::vector<SqlColumn> fixed = fixed_columns(of_rows);
  require_within(schema, fixed.size() + stores::count_fields(metrics), most_columns, "columns");

  // Besides the columns, the expressions that the store and its readers use.
  std::set<std::string> taken = {"NULL", "cityHash64(producer)", "count()", "max(time_ns)",
                                 "min(time_ns)"};
  for (const SqlColumn& column : fixed) taken.insert(column.name);
  const std::vector<StoredColumn>& stored = catalogue.columns(table);
  for (const StoredColumn& column : stored) taken.insert(column.name);
  for (const Survey& survey : surveys) {
    for (const std::string& name : {table, table + "__local"}) {
      const auto found = survey.tables.find(name);
      if (found == survey.tables.end()) continue;
      for (const auto& [column, type] : found->second) taken.insert(column);
    }
  }
  const auto claim = [&](const std::string& name) { return taken.insert(name).second; };
  stores::ColumnPlan plan = stores::plan_columns(metrics, stored, {claim, legal_column_name});

  size_t bytes = 0;
  for (const StoredColumn& column : stored) bytes += column.name.size();
  for (const size_t index : plan.added) bytes += plan.columns[index].name.size();
  require_within(schema, fixed.size() + stored.size() + plan.added.size(), most_columns, "columns");
  require_within(schema, bytes, most_bytes_of_names, "bytes of column names");
  return plan;
}

/// Newer releases can sync a part before they acknowledge it, or remove those it replaces.
std::string durability(Server& server) {
  const bool can_sync =
      server.number(
          "SELECT count() FROM system.merge_tree_settings WHERE name = 'fsync_after_insert'") > 0;
  return can_sync ? " SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, "
                    "min_rows_to_fsync_after_merge = 1"
                  : "";
}

std::string engine(Server& server, const Survey& survey, const TableDesign& design) {
  if (!design.spreads.empty()) {
    return fmt::format("Distributed({}, {}, {}, cityHash64(producer))", sql_text(survey.cluster),
                       sql_text(server.database()), sql_text(design.spreads));
  }
  return fmt::format(
      "ReplacingMergeTree PARTITION BY intDiv(time_ns, {}) "
      "ORDER BY ({}, producer, set_name, time_ns, epoch, seq{}){}",
      day_ns, slice_sql, design.of_rows ? ", row_index" : "", durability(server));
}

std::string new_server_id() {
  std::random_device random;
  return fmt::format("{:016x}{:08x}{:08x}",
                     std::chrono::system_clock::now().time_since_epoch().count(), random(),
                     random());
}

}  // namespace

LayoutPlan plan_layout(const Schema& schema, const Catalogue& catalogue,
                       const std::vector<Survey>& surveys) {
  const auto known = catalogue.schemas().find(schema.name);
  const bool is_new = known == catalogue.schemas().end();
  StoredSchema stored =
      is_new ? StoredSchema{schema.name, free_table_name(schema.name, catalogue, surveys)}
             : known->second;
  if (schema.has_table() && stored.row_name.empty()) stored.row_name = schema.row_name;

  LayoutPlan plan;
  uint64_t number = catalogue.last_number();
  if (is_new || stored != known->second) plan.changes.push_back({++number, stored});
  const auto use = [&](const std::string& table, bool of_rows) {
    stores::ColumnPlan columns = plan_table(schema, table, of_rows, catalogue, surveys);
    for (StoredColumn& column : columns.changes) {
      plan.changes.push_back({++number, {schema.name, table}, std::move(column)});
    }
    return TableUse{table, std::move(columns.columns)};
  };
  plan.own = use(stored.table, false);
  if (schema.has_table()) plan.rows = use(stored.rows_table(), true);
  return plan;
}

std::string data_table(const std::string& table, const std::string& cluster) {
  return cluster.empty() ? table : table + "__local";
}

bool build_table(Server& server, const Survey& survey, const TableDesign& design) {
  const bool exists = survey.tables.contains(design.name);
  std::string list;
  const auto add = [&](const SqlColumn& column) {
    list += fmt::format("{}{}{} {}", list.empty() ? "" : ", ", exists ? "ADD COLUMN " : "",
                        sql_name(column.name), column.type);
  };
  for (const SqlColumn& column : fixed_columns(design.of_rows)) {
    if (!exists) {
      add(column);
    } else if (!survey.has_column(server, design.name, column)) {
      throw std::runtime_error(fmt::format("{}: table '{}' lacks the column {}: rename or drop it",
                                           server.url(), design.name, column.name));
    }
  }
  for (const StoredColumn& stored : *design.columns) {
    const SqlColumn column = sql_column(stored);
    if (!survey.has_column(server, design.name, column)) add(column);
  }
  if (list.empty()) return false;
  const std::string table = server.table(design.name);
  server.execute(exists ? fmt::format("ALTER TABLE {} {}", table, list)
                        : fmt::format("CREATE TABLE IF NOT EXISTS {} ({}) ENGINE = {}", table, list,
                                      engine(server, survey, design)));
  return true;
}

bool build_catalogue(Server& server, const Survey& survey, const std::string& cluster) {
  // A user may have been given the database, and no right to make one.
  if (survey.tables.empty() && server.number("SELECT count() FROM system.databases WHERE name = " +
                                             sql_text(server.database())) == 0) {
    server.execute("CREATE DATABASE IF NOT EXISTS " + sql_name(server.database()));
  }
  bool built = false;
  const auto create = [&](const char* kind, const char* name, const auto& definition) {
    if (survey.tables.contains(name)) return;
    server.execute(
        fmt::format("CREATE {} IF NOT EXISTS {} {}", kind, server.table(name), definition()));
    built = true;
  };
  const auto newest = [&](const char* columns, const char* condition, const char* key) {
    return fmt::format("AS SELECT {} FROM {} WHERE {} ORDER BY number DESC LIMIT 1 BY {}", columns,
                       server.table(changes_table), condition, key);
  };
  // A view comes into being with its content, so that of two stores only one gives the id.
  create("VIEW", format_view, [&] {
    return fmt::format("AS SELECT toUInt32({}) AS version, {} AS cluster_name, '{}' AS server_id",
                       format_version, sql_text(cluster), new_server_id());
  });
  create("TABLE", changes_table, [&] {
    return fmt::format("({}) ENGINE = MergeTree ORDER BY number{}", change_columns,
                       durability(server));
  });
  create("VIEW", "tessera__schemas", [&] {
    return newest("schema_name, table_name, row_name", "column_name = ''", "schema_name");
  });
  create("VIEW", "tessera__metrics", [&] {
    return newest("table_name, column_name, metric, element, type, text_bytes, kind, unit, help",
                  "column_name != ''", "table_name, column_name");
  });
  return built;
}

}  // namespace tessera::clickhouse
