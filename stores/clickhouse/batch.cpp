#include "stores/clickhouse/batch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace tessera::clickhouse {

Batch::Batch(const std::string& table, bool of_rows)
    // The server parses a little past the SQL, and an epoch cannot be mistaken for any.
    : head_(fmt::format("INSERT INTO {} (epoch, producer, set_name, seq, time_ns, job_id, {}",
                        table,
                        of_rows ? "row_label, row_index" : "component_id, app_id, row_count")) {}

bool Batch::fits(const TableUse& use) const {
  return (has_overflow_ || use.overflow.empty()) &&
         std::all_of(use.columns.begin(), use.columns.end(), [&](const std::string& name) {
           return name.empty() || positions_.contains(name);
         });
}

void Batch::widen(const TableUse& use) {
  has_overflow_ = has_overflow_ || !use.overflow.empty();
  for (const std::string& name : use.columns) {
    if (!name.empty() && positions_.try_emplace(name, positions_.size()).second) {
      head_ += ", " + sql_name(name);
    }
  }
}

void Batch::add(std::string_view line) {
  if (statement_.empty()) {
    statement_ = head_;
    if (has_overflow_) {
      for (const SqlColumn& column : overflow_columns()) statement_ += ", " + column.name;
    }
    statement_ += ") FORMAT RowBinary\n";
  }
  statement_ += line;
}

void Batch::send(Server& server) {
  if (statement_.empty()) return;
  server.execute(statement_);
  std::string().swap(statement_);
}

Encoder::Encoder(Batch& batch, const TableUse& use, const std::vector<Metric>& metrics)
    : batch_(&batch), overflow_(metrics, use.overflow) {
  const std::vector<Field> fields = fields_of(metrics);
  for (size_t i = 0; i < fields.size(); ++i) {
    if (use.columns[i].empty()) continue;
    sources_.push_back({batch.position_of(use.columns[i]), fields[i].metric, fields[i].cell});
  }
  std::sort(sources_.begin(), sources_.end(),
            [](const Source& one, const Source& other) { return one.position < other.position; });
}

void Encoder::put_values(std::string& line, Cells cells, size_t first_cell) const {
  size_t next = 0;
  for (const auto& [position, metric, offset] : sources_) {
    for (; next < position; ++next) put_null(line);
    ++next;
    const size_t cell = first_cell + offset;
    if (!cells.has(cell) ||
        (widened(metric->type) == Type::f64 && std::isnan(cells.as_double(cell)))) {
      put_null(line);
    } else if (metric->type == Type::text) {
      put_present(line, cells.as_text(cell, metric->length));
    } else {
      put_present(line, cells.as_unsigned(cell));
    }
  }
  for (; next < batch_->column_count(); ++next) put_null(line);
  if (batch_->has_overflow()) overflow_.put_arrays(line, cells, first_cell);
}

}  // namespace tessera::clickhouse
