#include "stores/csv/table.hpp"

#include <set>

#include "core/base/error.hpp"
#include "core/model/limits.hpp"
#include "stores/csv/table_plan.hpp"

namespace tessera::stores::csv {
namespace {

/// The bits of a cell. Nothing if the word is no number, or not one of that type.
std::optional<uint64_t> parse_number(std::string_view word, Type type) {
  const auto bits_of = [type](auto number) -> std::optional<uint64_t> {
    if (!number) return std::nullopt;
    if constexpr (std::is_floating_point_v<typename decltype(number)::value_type>) {
      return std::bit_cast<uint64_t>(static_cast<double>(*number));
    } else {
      return holds_integer(type, *number) ? std::optional(static_cast<uint64_t>(*number))
                                          : std::nullopt;
    }
  };
  if (widened(type) == Type::u64) return bits_of(to_number<uint64_t>(word));
  if (widened(type) == Type::s64) return bits_of(to_number<int64_t>(word));
  return type == Type::f32 ? bits_of(to_number<float>(word)) : bits_of(to_number<double>(word));
}

void put_number(std::string_view word, const Column& column, Type type, size_t cell,
                tessera_set& cells) {
  word = trimmed(word);
  if (word.empty()) return;
  const std::optional<uint64_t> bits = parse_number(word, type);
  if (!bits) {
    fail<FormatError>("column {} holds '{}', which is no number of type {}", column.name,
                      word.substr(0, 40), name_of(type));
  }
  tessera_put(&cells, cell, *bits);
}

/// Nothing if it is absent, which LDMS writes as 0.
std::optional<uint64_t> parse_id(const Header& header, const Record& record, size_t field,
                                 const char* name) {
  const std::string_view word = trimmed(record[field]);
  if (word.empty() || (word == "0" && header.dialect != Dialect::tessera)) return std::nullopt;
  const std::optional<uint64_t> id = to_number(word);
  if (!id) fail<FormatError>("column {} holds '{}', which is no number", name, word.substr(0, 40));
  return id;
}

}  // namespace

Table::Table(std::string schema_name, Header header)
    : schema_name_(std::move(schema_name)), header_(std::move(header)) {
  survey_.columns.resize(header_.columns.size());
}

bool Table::has_rows(const SampleLines& lines) const {
  return header_.dialect == Dialect::decomposed || !lines.records.front()[header_.row].empty();
}

/// Quotes say nothing in a file that was saved with all fields quoted.
bool Table::marks_as_text(const Record& record, size_t field) const {
  return record.is_quoted(field) && !record.is_quoted(header_.time);
}

void Table::survey(const SampleLines& lines) {
  const bool may_pack = header_.dialect == Dialect::ldms && !header_.quotes_strings;
  const bool lacks_rows = !has_rows(lines);
  const Record& first = lines.records.front();
  survey_.has_several_rows = survey_.has_several_rows || lines.records.size() > 1;
  for (const Record& record : lines.records) {
    for (size_t i = 0; i < header_.columns.size(); ++i) {
      const Column& column = header_.columns[i];
      TableSurvey::OfColumn& seen = survey_.columns[i];
      const std::string_view field = record[column.field];
      const bool is_marked = marks_as_text(record, column.field);
      // Without ietfcsv, LDMS quotes only arrays. Tessera also quotes text that holds a comma.
      if (column.is_packed || (may_pack && is_marked && field.find(',') == std::string::npos)) {
        seen.values.see_packed(field);
      } else {
        seen.values.see(header_.text(record, column.field), is_marked || field.starts_with('\''));
      }
      if (&record != &first && field != first[column.field]) seen.differs_between_rows = true;
      if (lacks_rows && !field.empty()) seen.is_set_without_rows = true;
    }
  }
}

/// LDMS's entries go by their positions unless their names tell them apart.
std::vector<std::string> Table::labels_of(const SampleLines& lines) const {
  std::vector<std::string> labels;
  if (!plan_.schema->has_table() || !has_rows(lines)) return labels;
  for (const Record& record : lines.records) {
    labels.emplace_back(header_.text(record, plan_.label_field));
  }
  if (header_.dialect == Dialect::tessera || (labels_ && labels_->names == labels)) return labels;
  for (std::string& label : labels) label.resize(std::min(label.size(), limits::name_bytes));
  const std::set<std::string> distinct(labels.begin(), labels.end());
  if (distinct.size() < labels.size() || distinct.contains("")) {
    for (size_t row = 0; row < labels.size(); ++row) labels[row] = std::to_string(row);
  }
  return labels;
}

Sample Table::make_empty_sample(const SampleLines& lines) {
  const Record& first = lines.records.front();
  const std::vector<std::string> labels = labels_of(lines);
  if (!labels_ || labels_->names != labels) labels_ = share_labels(labels);
  Sample sample{.seq = lines.seq,
                .time = lines.time,
                .job_id = std::string(header_.text(first, header_.job_id)),
                .app_id = parse_id(header_, first, header_.app_id, "app_id").value_or(0)};
  if (header_.dialect != Dialect::tessera && trimmed(sample.job_id) == "0") sample.job_id.clear();
  if (!sample.job_id.empty()) check_name(sample.job_id, "the job id");
  const auto component_id = parse_id(header_, first, header_.component_id, "component_id");
  sample.reset(make_set({.producer = {.name = lines.producer, .component_id = component_id},
                         .name = lines.set,
                         .epoch = lines.epoch,
                         .schema = plan_.schema,
                         .labels = labels_}));
  return sample;
}

Sample Table::make_sample(const SampleLines& lines, const Knowledge& knowledge) {
  const Record* record = &lines.records.front();
  try {
    if (!plan_error_.empty()) throw FormatError(plan_error_);
    if (!plan_.schema) plan_ = plan_table(schema_name_, header_, survey_, knowledge);
    Sample sample = make_empty_sample(lines);
    tessera_set cells = sample.writable();
    put_values(*record, false, 0, cells);
    for (size_t row = 0; row < sample.set->row_count(); ++row) {
      record = &lines.records[row];
      put_values(*record, true, sample.set->first_cell_of_row(row), cells);
    }
    return sample;
  } catch (const FormatError& cause) {
    if (!plan_.schema) plan_error_ = cause.what();
    fail<FormatError>("line {}: {}", record->line, cause.what());
  }
}

void Table::put_values(const Record& record, bool of_row, size_t cell, tessera_set& cells) const {
  const std::vector<Metric>& metrics = of_row ? plan_.schema->row_metrics : plan_.schema->metrics;
  const std::vector<MetricSource>& sources = of_row ? plan_.of_rows : plan_.own;
  for (size_t i = 0; i < metrics.size(); cell += metrics[i++].cells()) {
    const Column* column = &header_.columns[sources[i].first_column];
    if (!sources[i].is_packed) {
      for (size_t element = 0; element < sources[i].column_count; ++element) {
        put_value(record, column[element], metrics[i], cell + element, cells);
      }
      continue;
    }
    size_t element = 0;
    for_each_element(record[column->field], [&](std::string_view word) {
      if (element == metrics[i].length) {
        fail<FormatError>("column {} has over {} elements", column->name, element);
      }
      put_number(word, *column, metrics[i].type, cell + element++, cells);
    });
  }
}

void Table::put_value(const Record& record, const Column& column, const Metric& metric, size_t cell,
                      tessera_set& cells) const {
  if (metric.type != Type::text) {
    return put_number(record[column.field], column, metric.type, cell, cells);
  }
  const std::string_view text = header_.text(record, column.field);
  if (text.empty() && !marks_as_text(record, column.field)) return;
  if (text.size() > metric.length) {
    fail<FormatError>("column {} is over the limit of {} bytes", column.name, metric.length);
  }
  if (text.find('\0') != std::string_view::npos) {
    fail<FormatError>("column {} holds a NUL byte", column.name);
  }
  for (size_t part = 0; part < metric.cells(); ++part) tessera_put(&cells, cell + part, 0);
  text.copy(reinterpret_cast<char*>(cells.cells + cell), text.size());
}

}  // namespace tessera::stores::csv
