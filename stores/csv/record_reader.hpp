// Splits a file, which may be gzipped, into the records of RFC 4180.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct gzFile_s;

namespace tessera::stores::csv {

/// One line, or several where a quoted field holds a line end.
class Record {
 public:
  enum class Fault : uint8_t { none, no_line_end, stray_quote, too_long };

  size_t size() const { return fields_.size(); }
  /// Without its quotes. Empty past the last field.
  std::string_view operator[](size_t index) const {
    if (index >= size()) return {};
    return {text_.data() + fields_[index].start, fields_[index].size};
  }
  bool is_quoted(size_t index) const { return index < size() && fields_[index].is_quoted; }
  size_t memory() const { return sizeof *this + text_.size() + size() * sizeof(Span); }

  uint64_t line = 0;  ///< From 1.
  Fault fault = Fault::none;

 private:
  friend class RecordReader;
  struct Span {
    uint32_t start;
    uint32_t size;
    bool is_quoted;
  };

  /// Returns false if the text ends within quotes.
  bool split(std::string_view text);
  bool take_quoted(size_t& at);

  std::string text_;
  std::vector<Span> fields_;
};

class RecordReader {
 public:
  static constexpr size_t most_line_bytes = 32 << 20;

  /// Reads no more than `limit` bytes of text. Errors name the path.
  explicit RecordReader(std::string path, uint64_t limit = UINT64_MAX);

  /// Passes over records whose fields are all empty. Returns false at the end.
  bool next(Record& record);

  uint64_t text_bytes() const { return text_bytes_; }
  uint64_t file_bytes() const;
  /// Whether compressed data has ended early.
  bool is_truncated() const { return is_truncated_; }

 private:
  struct Close {
    void operator()(gzFile_s* file) const;
  };

  std::string_view unread() const { return std::string_view(buffer_).substr(start_); }
  bool fill();
  /// The place in unread() of the next `letter`, or npos if there is none before `limit`.
  size_t find(char letter, size_t from, size_t limit);
  void read_record(Record& record);
  size_t join_quoted_lines(Record& record, size_t first_end);
  void skip_line();

  std::string path_;
  std::unique_ptr<gzFile_s, Close> file_;
  uint64_t limit_;
  uint64_t text_bytes_ = 0;
  std::string buffer_;
  size_t start_ = 0;
  uint64_t line_ = 1;
  size_t last_size_ = 0;
  bool is_truncated_ = false;
};

}  // namespace tessera::stores::csv
