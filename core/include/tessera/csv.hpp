// Samples as CSV (RFC 4180), for the csv store and for `--format csv`.
#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>

#include <tessera/numbers.hpp>

namespace tessera {

/// Whether the text would break a line of CSV if it stood there bare.
inline bool needs_csv_quotes(std::string_view text) {
  for (const char letter : text) {
    if (letter == ',' || letter == '"' || letter == '\r' || letter == '\n') return true;
  }
  return false;
}

/// Appends `prefix` as it is and then `text`, both in one pair of quotes if `quoted`.
inline void append_csv_field(std::string& out, std::string_view text, bool quoted,
                             std::string_view prefix = "") {
  if (quoted) out += '"';
  if (!prefix.empty()) out += prefix;
  if (!quoted) {
    out += text;
    return;
  }
  for (const char letter : text) out.append(letter == '"' ? 2 : 1, letter);
  out += '"';
}

/// Empty text is quoted, to tell it from an absent value. Text that a spreadsheet would run as a
/// formula gets an apostrophe in front, and so does text that has one: dropping one undoes it.
inline void append_csv_text(std::string& out, std::string_view text) {
  constexpr std::string_view formula_starts = "=+-@\t\r'";
  const bool guarded = !text.empty() && formula_starts.find(text[0]) != std::string_view::npos;
  append_csv_field(out, text, text.empty() || needs_csv_quotes(text), guarded ? "'" : "");
}

/// Appends a comma and a value for each field. `style` has put_number() for signed and floating
/// numbers, put_absent(), both of which keep within most_number_bytes, and append_text().
template <class Style>
void append_csv_values(std::string& out, std::span<const Field> fields, Cells cells,
                       size_t first_cell, const Style& style) {
  // Numbers are gathered here, since appending each to the string costs more.
  char run[1024];
  char* end = run;
  for (const Field& field : fields) {
    const size_t cell = first_cell + field.cell;
    const Type type = field.metric->type;
    if (std::end(run) - end <= most_number_bytes) {
      out.append(run, end - run);
      end = run;
    }
    *end++ = ',';
    if (!cells.has(cell)) {
      end = style.put_absent(end, *field.metric);
    } else if (widened(type) == Type::u64) {
      end = put_unsigned(end, cells.as_unsigned(cell));
    } else if (type != Type::text) {
      end = style.put_number(end, cells, cell, type);
    } else {
      out.append(run, end - run);
      end = run;
      style.append_text(out, cells.as_text(cell, field.metric->length), *field.metric);
    }
  }
  out.append(run, end - run);
}

/// Gives each column that repeats an earlier one's name the suffix _2, _3, ...
inline void make_distinct(std::vector<std::string>& columns) {
  std::set<std::string> taken;
  for (std::string& column : columns) {
    const std::string name = column;
    for (int n = 2; !taken.insert(column).second; ++n) column = name + "_" + std::to_string(n);
  }
}

/// The columns of one layout: the fixed ones, the set's own values, and one row's values.
/// A sample gives a line per row, each repeating the set's values, or one line if it has no rows.
class CsvLayout {
 public:
  /// The schema must outlive the layout.
  explicit CsvLayout(const Schema& schema)
      : fields_(fields_of(schema.metrics)),
        row_fields_(fields_of(schema.row_metrics)),
        own_cells_(count_cells(schema.metrics)),
        row_cells_(count_cells(schema.row_metrics)) {}

  std::string header() const {
    std::vector<std::string> columns = {"producer", "set_name", "epoch",        "seq",
                                        "time_ns",  "job_id",   "component_id", "app_id"};
    if (!row_fields_.empty()) columns.emplace_back("row_label");
    for (const Field& field : fields_) columns.push_back(field.name);
    for (const Field& field : row_fields_) columns.push_back(field.name);
    make_distinct(columns);
    std::string line;
    for (const std::string& column : columns) {
      if (!line.empty()) line += ',';
      append_csv_text(line, column);
    }
    return line + '\n';
  }

  void append(std::string& out, const tessera_sample& sample) const {
    const Cells cells(sample.cells, sample.present);
    const size_t identity_at = out.size();
    append_identity(out, sample);
    const size_t identity_size = out.size() - identity_at;
    if (!row_fields_.empty()) out += ',';
    if (sample.row_count > 0) append_csv_text(out, sample.row_labels[0]);
    const size_t own_at = out.size();
    append_csv_values(out, fields_, cells, 0, Style{});
    const size_t own_size = out.size() - own_at;
    if (sample.row_count == 0) out.append(row_fields_.size(), ',') += '\n';
    for (size_t row = 0; row < sample.row_count; ++row) {
      if (row > 0) {
        out.append(out, identity_at, identity_size) += ',';
        append_csv_text(out, sample.row_labels[row]);
        out.append(out, own_at, own_size);
      }
      append_csv_values(out, row_fields_, cells, own_cells_ + row * row_cells_, Style{});
      out += '\n';
    }
  }

 private:
  struct Style {
    static char* put_number(char* at, Cells cells, size_t cell, Type type) {
      return tessera::put_number(at, cells, cell, type);
    }
    static char* put_absent(char* at, const Metric& /*metric*/) { return at; }
    static void append_text(std::string& out, std::string_view text, const Metric& /*metric*/) {
      append_csv_text(out, text);
    }
  };

  static void append_identity(std::string& out, const tessera_sample& sample) {
    append_csv_text(out, sample.producer);
    append_csv_text(out += ',', sample.set);
    append_epoch(out += ',', sample.epoch);
    append_number(out += ',', sample.seq);
    append_number(out += ',', sample.time_ns);
    out += ',';
    if (sample.job_id != nullptr) append_csv_text(out, sample.job_id);
    for (const uint64_t* id : {sample.component_id, sample.app_id}) {
      out += ',';
      if (id != nullptr) append_number(out, *id);
    }
  }

  std::vector<Field> fields_;
  std::vector<Field> row_fields_;
  size_t own_cells_;
  size_t row_cells_;
};

}  // namespace tessera
