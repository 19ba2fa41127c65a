// Reading values out of a sample's flat array of cells.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <tessera/schema.hpp>

namespace tessera {

static_assert(std::endian::native == std::endian::little, "text cells are read in place");

constexpr size_t presence_words(size_t cells) {
  return (cells + 63) / 64;
}

/// A view of cells and their presence bits.
class Cells {
 public:
  Cells(const uint64_t* cells, const uint64_t* present) : cells_(cells), present_(present) {}

  bool has(size_t cell) const { return (present_[cell / 64] >> (cell % 64) & 1) != 0; }
  uint64_t as_unsigned(size_t cell) const { return cells_[cell]; }
  int64_t as_signed(size_t cell) const { return static_cast<int64_t>(cells_[cell]); }
  double as_double(size_t cell) const { return std::bit_cast<double>(cells_[cell]); }

  /// The text that begins at `cell`. It may hold any byte but NUL.
  std::string_view as_text(size_t cell, size_t most_bytes) const {
    const std::string_view padded(reinterpret_cast<const char*>(cells_ + cell), most_bytes);
    return padded.substr(0, padded.find('\0'));
  }

 private:
  const uint64_t* cells_;
  const uint64_t* present_;
};

/// One number or one text, as a column holds it: an array gives a field per element.
struct Field {
  std::string name;  ///< The metric's name, or NAME[INDEX] for an element.
  const Metric* metric;
  size_t cell;  ///< From the start of the set's own values, or of a row.
};

inline std::vector<Field> fields_of(const std::vector<Metric>& metrics) {
  std::vector<Field> fields;
  size_t cell = 0;
  for (const Metric& metric : metrics) {
    if (metric.is_array()) {
      for (size_t i = 0; i < metric.length; ++i) {
        fields.push_back({metric.name + "[" + std::to_string(i) + "]", &metric, cell + i});
      }
    } else {
      fields.push_back({metric.name, &metric, cell});
    }
    cell += metric.cells();
  }
  return fields;
}

}  // namespace tessera
