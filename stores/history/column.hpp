// The coding of one cell over the samples of a block. It gives back every bit.
#pragma once

#include <string>
#include <vector>

#include "core/base/bytes.hpp"

namespace tessera::history {

struct Column {
  explicit Column(size_t samples = 0) : values(samples), present(samples, 1) {}

  std::vector<uint64_t> values;  ///< Where absent, a writer ignores it, and a reader gives 0.
  std::vector<uint8_t> present;
};

/// Bytes of three kinds, which compress better apart.
enum Stream : uint8_t { descriptions, first_values, residuals, stream_count };

class ColumnWriter {
 public:
  void put(const Column& column);
  /// Adds the columns of another writer, which are alike.
  void put_group(const ColumnWriter& group);

  /// Appends the streams' sizes, and a zstd frame that holds them.
  void finish(std::string& out) const;

 private:
  void put_presence(const Column& column);
  void put_series(size_t mode_at);

  std::string streams_[stream_count];
  std::vector<size_t> group_ends_;
  std::vector<uint64_t> series_;
  std::vector<int64_t> scratch_;
};

/// Reads untrusted bytes, and throws FormatError.
class ColumnReader {
 public:
  /// Takes what ColumnWriter::finish() made of `count` columns with `samples` values each.
  ColumnReader(std::string_view coded, size_t count, size_t samples);
  ColumnReader(const ColumnReader&) = delete;
  ColumnReader& operator=(const ColumnReader&) = delete;

  /// Reads as many values from the column's start as `column` has room for.
  void get(size_t index, Column& column) const;

 private:
  struct Entry {
    uint8_t mode = 0;
    std::string_view runs;  ///< Of present and absent values. Empty if all are present.
    uint64_t first = 0;
    uint64_t divisor = 1;
    uint64_t centre = 0;
    std::string_view residuals;
  };

  std::string bytes_;
  std::vector<Entry> entries_;
};

}  // namespace tessera::history
