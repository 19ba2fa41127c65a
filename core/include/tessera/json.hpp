// Samples as JSON, for the kafka store and for `--format json`.
// jsoncpp is not used for output: it sorts keys, and prints 0.1 with 17 digits.
#pragma once

#include <cmath>
#include <string>
#include <string_view>
#include <vector>

#include <tessera/numbers.hpp>
#include <tessera/utf8.hpp>

namespace tessera {

/// Appends a JSON string that is also safe on a terminal. A byte that is not UTF-8 becomes U+FFFD.
inline void append_json_text(std::string& out, std::string_view text) {
  out += '"';
  while (!text.empty()) {
    const size_t length = utf8_length(text);
    const auto first = static_cast<unsigned char>(text[0]);
    if (length == 0) {
      out += "\\ufffd";
    } else if (begins_with_control(text)) {
      const auto code = static_cast<unsigned char>(text[length - 1]);
      out += "\\u00";
      for (const int digit : {code >> 4, code & 15}) out += "0123456789abcdef"[digit];
    } else {
      if (first == '"' || first == '\\') out += '\\';
      for (size_t i = 0; i < length; ++i) out += text[i];
    }
    text.remove_prefix(length == 0 ? 1 : length);
  }
  out += '"';
}

/// Appends a name as a key. Different names give different keys, since a parser keeps only one
/// value of a repeated key: a byte that is not UTF-8 becomes U+FFFD and two hexadecimal digits, and
/// so does each byte of a real U+FFFD.
inline void append_json_key(std::string& out, std::string_view name) {
  constexpr std::string_view replacement = "\xef\xbf\xbd";
  std::string marked;
  size_t copied = 0;
  for (size_t at = 0; at < name.size();) {
    const size_t length = utf8_length(name.substr(at));
    if (length > 0 && name.substr(at, length) != replacement) {
      at += length;
      continue;
    }
    const auto byte = static_cast<unsigned char>(name[at]);
    (marked += name.substr(copied, at - copied)) += replacement;
    for (const int digit : {byte >> 4, byte & 15}) marked += "0123456789abcdef"[digit];
    copied = ++at;
  }
  append_json_text(out, copied == 0 ? name : std::string_view(marked += name.substr(copied)));
}

/// Writes the samples of one layout, each as one object.
class JsonLayout {
 public:
  explicit JsonLayout(const Schema& schema) : values_(schema.metrics), row_(schema.row_metrics) {
    append_json_text(schema_name_, schema.name);
  }

  /// Appends no newline. `more` goes before "values": further members, each led by a comma.
  void append(std::string& out, const tessera_sample& sample, std::string_view more = {}) const {
    append_json_text(out += R"({"producer":)", sample.producer);
    append_json_text(out += R"(,"set":)", sample.set);
    (out += R"(,"schema":)") += schema_name_;
    append_epoch(out += R"(,"epoch":")", sample.epoch);
    append_number(out += R"(","seq":)", sample.seq);
    append_number(out += R"(,"time_ns":)", sample.time_ns);
    out += R"(,"job_id":)";
    if (sample.job_id != nullptr) {
      append_json_text(out, sample.job_id);
    } else {
      out += "null";
    }
    if (sample.component_id != nullptr) {
      append_number(out += R"(,"component_id":)", *sample.component_id);
    }
    if (sample.app_id != nullptr) append_number(out += R"(,"app_id":)", *sample.app_id);
    out += more;

    const Cells cells(sample.cells, sample.present);
    values_.append(out += R"(,"values":)", cells, 0);
    out += R"(,"rows":{)";
    for (size_t row = 0; row < sample.row_count; ++row) {
      if (row > 0) out += ',';
      append_json_key(out, sample.row_labels[row]);
      row_.append(out += ':', cells, values_.cell_count() + row * row_.cell_count());
    }
    out += "}}";
  }

 private:
  /// A list of metrics, with all that stands between their values written beforehand.
  class Object {
   public:
    explicit Object(const std::vector<Metric>& metrics) {
      for (const Metric& metric : metrics) {
        if (!slots_.empty()) end_ += ',';
        append_json_key(end_, metric.name);
        end_ += metric.is_array() ? ":[" : ":";
        for (size_t i = 0; i < (metric.is_array() ? metric.length : 1); ++i) {
          slots_.push_back({i == 0 ? end_ : ",", cell_count_ + i, metric.type, metric.length});
        }
        end_ = metric.is_array() ? "]" : "";
        cell_count_ += metric.cells();
      }
      end_ += '}';
    }

    size_t cell_count() const { return cell_count_; }

    void append(std::string& out, Cells cells, size_t first_cell) const {
      for (const Slot& slot : slots_) {
        const size_t cell = first_cell + slot.cell;
        out += slot.lead;
        if (!cells.has(cell) ||
            (widened(slot.type) == Type::f64 && !std::isfinite(cells.as_double(cell)))) {
          out += "null";
        } else if (slot.type == Type::text) {
          append_json_text(out, cells.as_text(cell, slot.most_bytes));
        } else {
          append_number(out, cells, cell, slot.type);
        }
      }
      out += end_;
    }

   private:
    struct Slot {
      std::string lead;
      size_t cell;
      Type type;
      uint32_t most_bytes;  ///< Of a text.
    };

    std::vector<Slot> slots_;
    std::string end_ = "{";
    size_t cell_count_ = 0;
  };

  std::string schema_name_;
  Object values_;
  Object row_;
};

}  // namespace tessera
