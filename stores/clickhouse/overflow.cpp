// A type is "TYPE LENGTH KIND UNIT". A value is text, in which commas part an array's elements.
#include "stores/clickhouse/overflow.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include <tessera/numbers.hpp>
#include <tessera/text.hpp>

namespace tessera::clickhouse {
namespace {

constexpr uint32_t most_length = 65'536;

template <class Number>
Number parsed(std::string_view word) {
  Number number{};
  const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
  if (error != std::errc() || end != word.end()) {
    throw std::runtime_error("a table's overflow columns hold a malformed number");
  }
  return number;
}

/// Empty if no element is present.
std::string numbers_as_text(const Metric& metric, Cells cells, size_t first_cell) {
  std::string text;
  for (size_t cell = first_cell; cell < first_cell + metric.cells(); ++cell) {
    if (cell > first_cell) text += ',';
    const Type type = widened(metric.type);
    if (cells.has(cell) && (type != Type::f64 || !std::isnan(cells.as_double(cell)))) {
      append_number(text, cells, cell, type);
    }
  }
  return text.size() < metric.cells() ? "" : text;
}

}  // namespace

std::vector<SqlColumn> overflow_columns() {
  return {{"_overflow_names", "Array(String)"},
          {"_overflow_types", "Array(String)"},
          {"_overflow_values", "Array(Nullable(String))"}};
}

bool has_overflow(const Survey& survey, const Server& server, const std::string& table) {
  const std::vector<SqlColumn> columns = overflow_columns();
  return std::all_of(columns.begin(), columns.end(), [&](const SqlColumn& column) {
    return survey.has_column(server, table, column);
  });
}

OverflowEncoder::OverflowEncoder(const std::vector<Metric>& metrics,
                                 const std::vector<size_t>& chosen) {
  size_t cell = 0;
  for (size_t index = 0; sources_.size() < chosen.size(); cell += metrics[index++].cells()) {
    if (index == chosen[sources_.size()]) sources_.push_back({&metrics[index], cell});
  }
  put_count(names_and_types_, sources_.size());
  for (const Source& source : sources_) put(names_and_types_, source.metric->name);
  put_count(names_and_types_, sources_.size());
  for (const Source& source : sources_) {
    const Metric& metric = *source.metric;
    put(names_and_types_, fmt::format("{} {} {} {}", name_of(metric.type), metric.length,
                                      name_of(metric.kind), metric.unit));
  }
}

void OverflowEncoder::put_arrays(std::string& line, Cells cells, size_t first_cell) const {
  line += names_and_types_;
  put_count(line, sources_.size());
  for (const auto& [metric, offset] : sources_) {
    const size_t cell = first_cell + offset;
    if (metric->type == Type::text) {
      cells.has(cell) ? put_present(line, cells.as_text(cell, metric->length)) : put_null(line);
    } else {
      const std::string text = numbers_as_text(*metric, cells, cell);
      text.empty() ? put_null(line) : put_present(line, text);
    }
  }
}

Metric overflow_metric(std::string_view name, std::string_view type) {
  const std::string source = "a table's column _overflow_types";
  Metric metric{std::string(name), stores::type_named(take_until(type, ' '), source)};
  metric.length = parsed<uint32_t>(take_until(type, ' '));
  if (metric.length > most_length) throw std::runtime_error(source + " has a bad length");
  metric.kind = stores::kind_named(take_until(type, ' '), source);
  metric.unit = type;
  return metric;
}

Overflow::Overflow(Values& values) {
  for (size_t left = values.count(); left > 0; --left) entries.push_back({values.text()});
  const auto require_same_length = [&] {
    if (values.count() == entries.size()) return;
    throw std::runtime_error("a table's overflow columns differ in length");
  };
  require_same_length();
  for (Entry& entry : entries) entry.type = values.text();
  require_same_length();
  for (Entry& entry : entries) {
    if (values.present()) entry.value = values.text();
  }
}

std::optional<uint64_t> take_overflow_number(std::string_view& value, Type type) {
  const std::string_view word = take_until(value, ',');
  if (word.empty()) return std::nullopt;
  if (widened(type) == Type::f64) return std::bit_cast<uint64_t>(parsed<double>(word));
  if (widened(type) == Type::s64) return static_cast<uint64_t>(parsed<int64_t>(word));
  return parsed<uint64_t>(word);
}

}  // namespace tessera::clickhouse
