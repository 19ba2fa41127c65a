#include "stores/clickhouse/catalogue.hpp"

#include <fmt/format.h>

#include "stores/clickhouse/row_binary.hpp"

namespace tessera::clickhouse {
namespace {

constexpr int64_t most_elements = 65'536;

Change decode_change(Values& values) {
  Change change{values.number(), {values.string(), values.string(), values.string()}};
  StoredColumn& column = change.column;
  column.name = values.text();
  column.metric.name = values.text();
  if (values.present()) column.element = values.number<int64_t>();
  const std::string_view type = values.text();
  column.metric.length = values.number<uint32_t>();
  const std::string_view kind = values.text();
  column.metric.unit = values.text();
  column.metric.help = values.text();
  if (column.name.empty()) return change;

  column.metric.type = stores::type_named(type, changes_table);
  column.metric.kind = stores::kind_named(kind, changes_table);
  const bool is_text = column.metric.type == Type::text;
  if (is_text ? column.element.has_value() : column.metric.length != 0) {
    throw std::runtime_error(
        fmt::format("{} mixes text and numbers in column '{}'", changes_table, column.name));
  }
  if (column.element && (*column.element < 0 || *column.element >= most_elements)) {
    throw std::runtime_error(
        fmt::format("{} has a bad element for column '{}'", changes_table, column.name));
  }
  return change;
}

/// LowCardinality changes how values are stored, and not how they are sent.
std::string_view plain_type(std::string_view type) {
  constexpr std::string_view wrapper = "LowCardinality(";
  if (!type.starts_with(wrapper)) return type;
  return type.substr(wrapper.size(), type.size() - wrapper.size() - 1);
}

std::string columns_source(const Server& server) {
  return "system.columns WHERE database = " + sql_text(server.database());
}

void read_format(Server& server, Survey& found) {
  const std::string view = server.table(format_view);
  if (const uint64_t version = server.number("SELECT toUInt64(version) FROM " + view);
      version > format_version) {
    throw std::runtime_error(fmt::format(
        "{}: database {} has format {}, from a newer release of Tessera; this one knows format {}",
        server.url(), server.database(), version, format_version));
  }
  const std::string answer = server.select("SELECT cluster_name, server_id FROM " + view);
  Values values(answer);
  found.cluster = values.text();
  found.server_id = values.text();
}

[[noreturn]] void throw_clash(const std::string& what) {
  throw std::runtime_error(fmt::format(
      "{} gives {} two meanings, as when servers that were written apart are joined in a cluster",
      changes_table, what));
}

}  // namespace

std::vector<SqlColumn> fixed_columns(bool of_rows) {
  std::vector<SqlColumn> columns = {{"producer", "String"}, {"set_name", "String"},
                                    {"epoch", "String"},    {"seq", "UInt64"},
                                    {"time_ns", "Int64"},   {"job_id", "Nullable(String)"}};
  if (of_rows) {
    columns.insert(columns.end(), {{"row_label", "String"}, {"row_index", "UInt64"}});
  } else {
    columns.insert(columns.end(), {{"component_id", "Nullable(UInt64)"},
                                   {"app_id", "Nullable(UInt64)"},
                                   {"row_count", "UInt64"}});
  }
  return columns;
}

SqlColumn sql_column(const StoredColumn& column) {
  switch (widened(column.metric.type)) {
    case Type::text:
      return {column.name, "Nullable(String)"};
    case Type::f64:
      return {column.name, "Nullable(Float64)"};
    case Type::s64:
      return {column.name, "Nullable(Int64)"};
    default:
      return {column.name, "Nullable(UInt64)"};
  }
}

std::string Change::encoded() const {
  const Metric& metric = column.metric;
  std::string row;
  put(row, number);
  for (const auto* text :
       {&schema.name, &schema.table, &schema.row_name, &column.name, &metric.name}) {
    put(row, *text);
  }
  column.element ? put_present(row, *column.element) : put_null(row);
  put(row, column.name.empty() ? "" : name_of(metric.type));
  put(row, metric.length);
  put(row, column.name.empty() ? "" : name_of(metric.kind));
  put(row, metric.unit);
  put(row, metric.help);
  return row;
}

bool Survey::has_column(const Server& server, const std::string& table,
                        const SqlColumn& column) const {
  const auto columns = tables.find(table);
  if (columns == tables.end()) return false;
  const auto found = columns->second.find(column.name);
  if (found == columns->second.end()) return false;
  // RowBinary names no types, so the bits would be taken for something else.
  if (found->second == column.type) return true;
  throw std::runtime_error(fmt::format("{}: column '{}' of table '{}' is {}, and must be {}",
                                       server.url(), column.name, table, found->second,
                                       column.type));
}

Survey survey(Server& server) {
  // The tables come first: any of them that a store made is then in the changes.
  Survey found{.database = server.database()};
  const std::string columns =
      server.select("SELECT table, name, type, default_kind FROM " + columns_source(server));
  for (Values values(columns); !values.empty();) {
    auto& table = found.tables[values.string()];
    std::string& type = table[values.string()];
    type = plain_type(values.text());
    // No insert can give such a column a value.
    const std::string_view kind = values.text();
    if (kind == "MATERIALIZED" || kind == "ALIAS") type.append(" ").append(kind);
  }
  if (found.tables.contains(format_view)) read_format(server, found);
  if (!found.has_catalogue()) return found;

  const std::string changes = server.select("SELECT * FROM " + server.table(changes_table));
  for (Values values(changes); !values.empty(); ++found.change_rows) {
    const Change change = decode_change(values);
    found.changes.emplace(change.number, change.encoded());
  }
  return found;
}

bool is_outdated(const Survey& survey, Server& server) {
  uint64_t size = survey.change_rows;
  for (const auto& [name, columns] : survey.tables) size += columns.size();
  return size != server.number(fmt::format("SELECT sum(n) FROM (SELECT count() AS n FROM {} UNION "
                                           "ALL SELECT count() AS n FROM {})",
                                           server.table(changes_table), columns_source(server)));
}

Catalogue::Catalogue(const ChangeSet& changes) {
  for (const auto& [number, encoded] : changes) {
    Values values(encoded);
    const Change change = decode_change(values);
    change.column.name.empty() ? add_schema(change.schema)
                               : add_column(change.schema.table, change.column);
    last_number_ = number;
  }
}

const std::vector<StoredColumn>& Catalogue::columns(const std::string& table) const {
  static const std::vector<StoredColumn> none;
  const auto found = columns_.find(table);
  return found == columns_.end() ? none : found->second.list;
}

void Catalogue::add_schema(const StoredSchema& schema) {
  StoredSchema& known = schemas_.try_emplace(schema.name, schema).first->second;
  const std::string& owner = owners_.try_emplace(schema.table, schema.name).first->second;
  if (known.table != schema.table || owner != schema.name)
    throw_clash("table '" + schema.table + "'");
  if (known.row_name.empty()) known.row_name = schema.row_name;
}

void Catalogue::add_column(const std::string& table, const StoredColumn& column) {
  Columns& columns = columns_[table];
  const auto [position, is_new] = columns.positions.try_emplace(column.name, columns.list.size());
  if (is_new) return columns.list.push_back(column);
  StoredColumn& known = columns.list[position->second];
  if (known.metric.name != column.metric.name || known.element != column.element ||
      !stores::can_share_column(known.metric, column.metric)) {
    throw_clash(fmt::format("column '{}' of table '{}'", column.name, table));
  }
  known = stores::merged(known, column.metric);
}

}  // namespace tessera::clickhouse
