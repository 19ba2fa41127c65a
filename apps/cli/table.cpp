#include "apps/cli/table.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include <tessera/csv.hpp>
#include <tessera/json.hpp>

#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace tessera::cli {
namespace {

size_t characters(const std::string& text) {
  return std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xc0) != 0x80; });
}

/// Keeps six significant digits, or all before the point if there are more. Only what is under
/// 0.0001, or wider than a 64-bit counter, gets an exponent.
std::string rounded(double value) {
  const bool whole = std::abs(value) >= 1e5 && std::abs(value) < 1e20;
  return whole ? fmt::format("{:.0f}", value) : fmt::format("{:.6g}", value);
}

}  // namespace

Flag format_flag() {
  return {"format", "FORMAT", "table, json or csv", "table"};
}

Format format_of(const Arguments& arguments) {
  const std::string& name = arguments.text("format");
  if (name == "table") return Format::table;
  if (name == "json") return Format::json;
  if (name == "csv") return Format::csv;
  fail<UsageError>("--format: '{}' is not one of: table, json, csv", name);
}

Entry Entry::time(Nanos time, Format format) {
  return format == Format::table ? Entry(format_time(time)) : number(time.count());
}

Entry Entry::of(Cells cells, const Field& field, size_t first_cell) {
  const size_t cell = first_cell + field.cell;
  const Type type = field.metric->type;
  if (!cells.has(cell)) return {};
  if (type == Type::text) return std::string(cells.as_text(cell, field.metric->length));
  if (widened(type) == Type::f64 && !std::isfinite(cells.as_double(cell))) return {};
  Entry entry(Form::number, "");
  append_number(entry.text, cells, cell, type);
  entry.is_float = widened(type) == Type::f64;
  return entry;
}

void Entry::append_json(std::string& out) const {
  if (form == Form::text) return append_json_text(out, text);
  out += form == Form::absent ? "null" : text;
}

std::string Entry::for_table() const {
  if (form == Form::absent) return "-";
  return is_float ? rounded(std::strtod(text.c_str(), nullptr)) : text;
}

std::string Table::render(Format format, std::string_view indent) const {
  if (format == Format::table) return render_table(indent);
  return format == Format::json ? render_json() : render_csv();
}

std::string Table::render_table(std::string_view indent) const {
  std::vector<std::vector<std::string>> lines(1);
  std::vector<size_t> widths(columns_.size());
  std::vector<bool> numeric(columns_.size());
  const auto add = [&](const std::string& text) {
    const size_t column = lines.back().size();
    widths[column] =
        std::max(widths[column], characters(lines.back().emplace_back(printable(text))));
  };
  for (const std::string& name : columns_) add(name);
  for (const std::vector<Entry>& row : rows_) {
    lines.emplace_back();
    for (const Entry& entry : row) {
      if (entry.form == Entry::Form::number) numeric[lines.back().size()] = true;
      add(entry.for_table());
    }
  }

  std::string out;
  for (const std::vector<std::string>& line : lines) {
    out += indent;
    for (size_t column = 0; column < line.size(); ++column) {
      const std::string padding(widths[column] - characters(line[column]), ' ');
      out += (numeric[column] ? padding + line[column] : line[column] + padding) + "  ";
    }
    out.erase(out.find_last_not_of(' ') + 1) += '\n';
  }
  return out;
}

std::string Table::render_json() const {
  std::string out;
  for (const std::vector<Entry>& row : rows_) {
    for (size_t column = 0; column < row.size(); ++column) {
      append_json_key(out += column == 0 ? '{' : ',', columns_[column]);
      row[column].append_json(out += ':');
    }
    out += "}\n";
  }
  return out;
}

std::string Table::render_csv() const {
  std::string out;
  const auto add_line = [&](const std::vector<Entry>& row) {
    for (const Entry& entry : row) {
      if (&entry != row.data()) out += ',';
      if (entry.form == Entry::Form::text) {
        append_csv_text(out, entry.text);
      } else {
        out += entry.text;
      }
    }
    out += '\n';
  };
  add_line({columns_.begin(), columns_.end()});
  std::for_each(rows_.begin(), rows_.end(), add_line);
  return out;
}

}  // namespace tessera::cli
