#include "stores/sqlite/line_reader.hpp"

#include <bit>
#include <cmath>
#include <set>

#include "core/base/error.hpp"
#include "stores/sqlite/overflow.hpp"

namespace tessera::stores {
namespace {

using sqlite::sql_name;

/// False if the value is absent, or of another type.
bool take(const Json::Value& value, Type type, ColumnDecoder::Value& kept) {
  if (type == Type::text) {
    if (!value.isString()) return false;
    kept.text = value.asString();
  } else if (type != Type::f64) {
    if (!value.isInt64()) return false;
    kept.bits = static_cast<uint64_t>(value.asInt64());
  } else if (value.isString()) {
    kept.bits =
        std::bit_cast<uint64_t>(value.asString() == sqlite::json_infinity ? HUGE_VAL : -HUGE_VAL);
  } else {
    if (!value.isNumeric()) return false;
    kept.bits = std::bit_cast<uint64_t>(value.asDouble());
  }
  return true;
}

}  // namespace

SqliteLines::SqliteLines(const sqlite::Database& database, const std::string& table, bool of_rows,
                         ColumnDecoder& decoder)
    : decoder_(decoder), source_(database.path() + ": " + sqlite::overflow_table(table)) {
  const std::vector<std::string> names = sqlite::column_names(database, table);
  const std::set<std::string> real(names.begin(), names.end());
  for (const stores::StoredColumn& column : decoder.columns()) {
    if (!real.contains(column.name)) break;
    select_list_ += ", " + sql_name(column.name);
    ++real_columns_;
  }
  if (real_columns_ == decoder.columns().size()) return;
  select_list_ += fmt::format(
      ", (SELECT metrics FROM {0} WHERE {2} = {1}.{2} AND ({3}) = "
      "({1}.time_ns, {1}.producer, {1}.set_name, {1}.epoch, {1}.seq){4})",
      sql_name(sqlite::overflow_table(table)), sql_name(table), sqlite::second_sql,
      sqlite::key_columns, of_rows ? " AND row_label = " + sql_name(table) + ".row_label" : "");
}

void SqliteLines::add_line(const sqlite::Statement& statement, int first_column) {
  const std::span<ColumnDecoder::Value> line = decoder_.add_line();
  for (size_t i = 0; i < real_columns_; ++i) {
    const int column = first_column + static_cast<int>(i);
    const Type type = widened(decoder_.columns()[i].metric.type);
    ColumnDecoder::Value& kept = line[i];
    kept.present = !statement.is_null(column);
    if (!kept.present) continue;
    if (type == Type::text) {
      kept.text = statement.text(column);
    } else if (type == Type::f64) {
      kept.bits = std::bit_cast<uint64_t>(statement.real(column));
    } else {
      kept.bits = static_cast<uint64_t>(statement.integer(column));
    }
  }
  if (real_columns_ < line.size())
    read_overflow(statement.text(first_column + static_cast<int>(real_columns_)), line);
}

void SqliteLines::read_overflow(std::string_view json, std::span<ColumnDecoder::Value> line) {
  Json::Value object(Json::objectValue);
  if (!json.empty() && (!parser_->parse(json.data(), json.data() + json.size(), &object, nullptr) ||
                        !object.isObject()))
    fail("{} holds metrics that are no JSON object", source_);
  for (size_t i = real_columns_; i < line.size(); ++i) {
    const stores::StoredColumn& column = decoder_.columns()[i];
    line[i].present =
        take(std::as_const(object)[column.name], widened(column.metric.type), line[i]);
  }
}

}  // namespace tessera::stores
