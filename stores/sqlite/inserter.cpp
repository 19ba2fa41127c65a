#include "stores/sqlite/inserter.hpp"

#include <cmath>
#include <utility>

#include <tessera/numbers.hpp>

#include "stores/sqlite/overflow.hpp"

namespace tessera::sqlite {
namespace {

constexpr int after_job_id = 7;  // a parameter's number

/// Bytes that are not UTF-8 stay as they are, as in a column.
void append_json_bytes(std::string& json, std::string_view text) {
  json += '"';
  for (const char byte : text) {
    if (static_cast<unsigned char>(byte) < ' ') {
      json.append(byte < 16 ? "\\u000" : "\\u001") += "0123456789abcdef"[byte & 15];
    } else {
      json.append(byte == '"' || byte == '\\' ? "\\" : "") += byte;
    }
  }
  json += '"';
}

/// A whole number gets a fraction too, or SQL would divide it as an integer.
void append_json_float(std::string& json, double number) {
  if (std::isinf(number)) {
    append_json_bytes(json, number > 0 ? json_infinity : json_minus_infinity);
    return;
  }
  const size_t start = json.size();
  append_number(json, number);
  if (json.find_first_of(".e", start) == std::string::npos) json += ".0";
}

}  // namespace

Insert::Insert(const Database& database, const std::string& sql, size_t values, bool of_rows)
    : statement_(database, sql),
      bound_(values),
      first_value_(static_cast<int>(fixed_columns(of_rows).size()) + 1),
      of_rows_(of_rows) {}

void Insert::bind_sample(const tessera_sample& sample, std::string_view epoch) {
  std::optional<std::string_view> job_id;
  if (sample.job_id != nullptr) job_id = sample.job_id;
  statement_.with(sample.producer, sample.set, epoch, static_cast<int64_t>(sample.seq),
                  sample.time_ns, job_id);
  if (of_rows_) return;
  int next = after_job_id;
  for (const uint64_t* id : {sample.component_id, sample.app_id}) {
    statement_.bind(next++,
                    id != nullptr ? std::optional(static_cast<int64_t>(*id)) : std::nullopt);
  }
}

void Insert::bind_label(const char* label) {
  statement_.bind(after_job_id, label);
}

void Insert::bind_number(size_t index, Type type, uint64_t bits) {
  Bound& bound = bound_[index];
  if (!bound.is_null && bound.bits == bits) return;
  bound = {false, bits};
  // SQLite has no unsigned integers: from 2^63 up they keep their bits, and look negative.
  type == Type::f64 ? statement_.bind(parameter(index), std::bit_cast<double>(bits))
                    : statement_.bind(parameter(index), static_cast<int64_t>(bits));
}

void Insert::bind_text(size_t index, std::string_view text) {
  bound_[index].is_null = false;
  statement_.bind(parameter(index), text);
}

void Insert::bind_null(size_t index) {
  if (!std::exchange(bound_[index].is_null, true)) statement_.bind(parameter(index), std::nullopt);
}

Insert& Inserts::get(const std::string& table, const std::vector<std::string>& columns,
                     bool of_rows) {
  std::vector<std::string> all = fixed_columns(of_rows);
  all.insert(all.end(), columns.begin(), columns.end());
  std::string names;
  std::string values;
  for (const std::string& column : all) {
    names += (names.empty() ? "" : ", ") + sql_name(column);
    values += values.empty() ? "?" : ",?";
  }
  const std::string sql =
      "INSERT OR IGNORE INTO " + sql_name(table) + " (" + names + ") VALUES (" + values + ")";
  return by_sql_.try_emplace(sql, database_, sql, columns.size(), of_rows).first->second;
}

Inserter::Inserter(Inserts& inserts, const Placement& placement, const std::vector<Metric>& metrics,
                   bool of_rows) {
  std::vector<std::string> columns;
  auto column = placement.columns.begin();
  for (const Field& field : fields_of(metrics)) {
    const Value value{field.cell, field.metric->length, widened(field.metric->type)};
    if (column->overflows) {
      std::string key;
      append_json_bytes(key, column->name);
      overflowing_.emplace_back(key + ':', value);
    } else {
      columns.push_back(column->name);
      values_.push_back(value);
    }
    ++column;
  }
  insert_ = &inserts.get(placement.table, columns, of_rows);
  if (!overflowing_.empty())
    overflow_ = &inserts.get(overflow_table(placement.table), {"metrics"}, of_rows);
}

void Inserter::bind_sample(const tessera_sample& sample, std::string_view epoch) {
  insert_->bind_sample(sample, epoch);
  if (overflows()) overflow_->bind_sample(sample, epoch);
}

void Inserter::bind_label(const char* label) {
  insert_->bind_label(label);
  if (overflows()) overflow_->bind_label(label);
}

std::optional<int64_t> Inserter::insert(const Database& database, Cells cells, size_t first_cell) {
  for (size_t i = 0; i < values_.size(); ++i) {
    const Value& value = values_[i];
    const size_t cell = first_cell + value.cell;
    if (!cells.has(cell)) {
      insert_->bind_null(i);
    } else if (value.type == Type::text) {
      insert_->bind_text(i, cells.as_text(cell, value.most_bytes));
    } else {
      insert_->bind_number(i, value.type, cells.as_unsigned(cell));
    }
  }
  if (!insert_->run()) return std::nullopt;
  const int64_t rowid = sqlite3_last_insert_rowid(database.get());
  if (overflows()) insert_overflow(cells, first_cell);
  return rowid;
}

void Inserter::insert_overflow(Cells cells, size_t first_cell) {
  json_.clear();
  for (const auto& [key, value] : overflowing_) {
    const size_t cell = first_cell + value.cell;
    if (!cells.has(cell) || (value.type == Type::f64 && std::isnan(cells.as_double(cell))))
      continue;
    json_.append(json_.empty() ? "{" : ",").append(key);
    if (value.type == Type::text) {
      append_json_bytes(json_, cells.as_text(cell, value.most_bytes));
    } else if (value.type == Type::f64) {
      append_json_float(json_, cells.as_double(cell));
    } else {
      append_number(json_, cells.as_signed(cell));
    }
  }
  if (json_.empty()) return;
  overflow_->bind_text(0, json_ += '}');
  overflow_->run();
}

}  // namespace tessera::sqlite
