// Samples as CSV (RFC 4180), for the csv store and for `--format csv`.
#pragma once

#include <charconv>
#include <set>
#include <string>
#include <string_view>

#include <tessera/cells.hpp>

namespace tessera {

/// Room for any number in decimal.
constexpr ptrdiff_t most_number_bytes = 32;

/// Writes the shortest decimal form that reads back as the same value, and returns its end.
inline char* put_number(char* at, Cells cells, size_t cell, Type type) {
  const auto put = [at](auto number) {
    return std::to_chars(at, at + most_number_bytes, number).ptr;
  };
  switch (widened(type)) {
    case Type::s64:
      return put(cells.as_signed(cell));
    case Type::f64:
      if (type == Type::f32) return put(static_cast<float>(cells.as_double(cell)));
      return put(cells.as_double(cell));
    default:
      return put(cells.as_unsigned(cell));
  }
}

template <class Number>
void append_number(std::string& out, Number number) {
  char digits[most_number_bytes];
  out.append(digits, std::to_chars(std::begin(digits), std::end(digits), number).ptr - digits);
}

inline void append_number(std::string& out, Cells cells, size_t cell, Type type) {
  char digits[most_number_bytes];
  out.append(digits, put_number(digits, cells, cell, type) - digits);
}

/// An epoch as every format writes it: 16 hexadecimal digits.
inline void append_epoch(std::string& out, uint64_t epoch) {
  char digits[16];
  for (size_t i = sizeof digits; i-- > 0; epoch >>= 4) digits[i] = "0123456789abcdef"[epoch & 15];
  out.append(digits, sizeof digits);
}

/// Empty text is quoted, to tell it from an absent value. Text that a spreadsheet would run as a
/// formula gets an apostrophe in front, and so does text that has one: dropping one undoes it.
inline void append_csv_text(std::string& out, std::string_view text) {
  constexpr std::string_view formula_starts = "=+-@\t\r'";
  bool quoted = text.empty();
  for (const char letter : text) {
    quoted = quoted || letter == ',' || letter == '"' || letter == '\r' || letter == '\n';
  }
  if (quoted) out += '"';
  if (!text.empty() && formula_starts.find(text[0]) != std::string_view::npos) out += '\'';
  if (!quoted) {
    out += text;
    return;
  }
  for (const char letter : text) out.append(letter == '"' ? 2 : 1, letter);
  out += '"';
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

  /// A metric whose name is taken gets the suffix _2, _3, ...
  std::string header() const {
    std::string line;
    std::set<std::string> taken;
    const auto add = [&](const std::string& name) {
      std::string column = name;
      for (int n = 2; !taken.insert(column).second; ++n) column = name + "_" + std::to_string(n);
      if (!line.empty()) line += ',';
      append_csv_text(line, column);
    };
    for (const char* name : {"producer", "set_name", "epoch", "seq", "time_ns", "job_id"})
      add(name);
    if (!row_fields_.empty()) add("row_label");
    for (const Field& field : fields_) add(field.name);
    for (const Field& field : row_fields_) add(field.name);
    return line + '\n';
  }

  void append(std::string& out, const tessera_sample& sample) const {
    const Cells cells(sample.cells, sample.present);
    const size_t identity_at = out.size();
    append_identity(out, sample);
    const size_t identity_size = out.size() - identity_at;
    if (sample.row_count == 0) {
      if (!row_fields_.empty()) out += ',';
      append_fields(out, fields_, cells, 0);
      out.append(row_fields_.size(), ',') += '\n';
    }
    for (size_t row = 0; row < sample.row_count; ++row) {
      if (row > 0) out.append(out, identity_at, identity_size);
      out += ',';
      append_csv_text(out, sample.row_labels[row]);
      append_fields(out, fields_, cells, 0);
      append_fields(out, row_fields_, cells, own_cells_ + row * row_cells_);
      out += '\n';
    }
  }

 private:
  static void append_identity(std::string& out, const tessera_sample& sample) {
    append_csv_text(out, sample.producer);
    append_csv_text(out += ',', sample.set);
    append_epoch(out += ',', sample.epoch);
    append_number(out += ',', sample.seq);
    append_number(out += ',', sample.time_ns);
    out += ',';
    if (sample.job_id != nullptr) append_csv_text(out, sample.job_id);
  }

  static void append_fields(std::string& out, const std::vector<Field>& fields, Cells cells,
                            size_t first_cell) {
    // Numbers are gathered here, since appending each to the string costs more.
    char run[1024];
    char* end = run;
    const auto flush = [&] {
      out.append(run, end - run);
      end = run;
    };
    for (const Field& field : fields) {
      const size_t cell = first_cell + field.cell;
      if (std::end(run) - end <= most_number_bytes) flush();
      *end++ = ',';
      if (!cells.has(cell)) continue;
      if (field.metric->type == Type::text) {
        flush();
        append_csv_text(out, cells.as_text(cell, field.metric->length));
      } else {
        end = put_number(end, cells, cell, field.metric->type);
      }
    }
    flush();
  }

  std::vector<Field> fields_;
  std::vector<Field> row_fields_;
  size_t own_cells_;
  size_t row_cells_;
};

}  // namespace tessera
