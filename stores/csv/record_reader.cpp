#include "stores/csv/record_reader.hpp"

#include <zlib.h>

#include <algorithm>

#include <tessera/fd.hpp>
#include <tessera/utf8.hpp>

#include "core/base/error.hpp"

namespace tessera::stores::csv {
namespace {

constexpr size_t npos = std::string_view::npos;
constexpr size_t read_bytes = 64 << 10;
/// After a record's first line. With no limit, one stray quote would swallow the file.
constexpr size_t most_continued_bytes = 16 << 10;

}  // namespace

bool Record::split(std::string_view text) {
  if (text.ends_with('\r')) text.remove_suffix(1);
  text_ = text;
  fields_.clear();
  fault = Fault::none;
  for (size_t at = 0; at <= text_.size(); ++at) {
    if (text_[at] == '"') {
      if (!take_quoted(at)) return false;
      continue;
    }
    const size_t start = at;
    while (at < text.size() && text[at] != ',') ++at;
    fields_.push_back({static_cast<uint32_t>(start), static_cast<uint32_t>(at - start), false});
  }
  return true;
}

/// Undoes the quoting in place, and leaves `at` on the comma or the end.
bool Record::take_quoted(size_t& at) {
  const size_t start = at++;
  size_t end = start;
  bool is_open = true;
  for (; at < text_.size() && (is_open || text_[at] != ','); ++at) {
    if (!is_open) {
      fault = Fault::stray_quote;
    } else if (text_[at] == '"') {
      is_open = text_[at + 1] == '"';
      if (!is_open) continue;
      ++at;
    }
    text_[end++] = text_[at];
  }
  fields_.push_back({static_cast<uint32_t>(start), static_cast<uint32_t>(end - start), true});
  if (is_open) fault = Fault::stray_quote;
  return !is_open;
}

void RecordReader::Close::operator()(gzFile_s* file) const {
  gzclose(file);
}

RecordReader::RecordReader(std::string path, uint64_t limit)
    : path_(std::move(path)), file_(gzopen(path_.c_str(), "rbe")), limit_(limit) {
  if (!file_) throw_errno("cannot open " + path_);
  fill();
  start_ = buffer_.size() - without_byte_order_mark(buffer_).size();
}

uint64_t RecordReader::file_bytes() const {
  return std::max<int64_t>(gzoffset(file_.get()), 0);
}

bool RecordReader::fill() {
  buffer_.erase(0, std::exchange(start_, 0));
  const size_t held = buffer_.size();
  const auto wanted = static_cast<unsigned>(std::min<uint64_t>(read_bytes, limit_ - text_bytes_));
  buffer_.resize(held + wanted);
  const int count = gzread(file_.get(), buffer_.data() + held, wanted);
  int error = Z_OK;
  const char* cause = gzerror(file_.get(), &error);
  if (count < 0 || (error != Z_OK && error != Z_BUF_ERROR)) fail("cannot read {}", cause);
  is_truncated_ = is_truncated_ || error == Z_BUF_ERROR;
  buffer_.resize(held + count);
  text_bytes_ += count;
  // What is added to the file from now on would continue a line that was given as torn.
  if (count == 0) limit_ = text_bytes_;
  return count > 0;
}

size_t RecordReader::find(char letter, size_t from, size_t limit) {
  while (true) {
    const size_t found = unread().substr(0, limit).find(letter, from);
    from = std::max(from, unread().size());
    if (found != npos || from >= limit || !fill()) return found;
  }
}

bool RecordReader::next(Record& record) {
  while (!unread().empty() || fill()) {
    read_record(record);
    if (record.fault == Record::Fault::too_long) return true;
    for (size_t i = 0; i < record.size(); ++i) {
      if (record[i].find_first_not_of(" \t") != npos) return true;
    }
  }
  return false;
}

void RecordReader::read_record(Record& record) {
  record.line = line_++;
  record.fields_.reserve(last_size_);
  size_t end = find('\n', 0, most_line_bytes);
  if (end == npos) {
    const bool is_last = unread().size() < most_line_bytes;
    record.split(is_last ? unread() : "");
    record.fault = is_last ? Record::Fault::no_line_end : Record::Fault::too_long;
    return skip_line();
  }
  if (!record.split(unread().substr(0, end))) end = join_quoted_lines(record, end);
  start_ += end + 1;
  last_size_ = record.size();
}

/// Returns the record's end. If its quote is not closed properly, the record is its first line.
size_t RecordReader::join_quoted_lines(Record& record, size_t first_end) {
  for (size_t end = first_end; end != npos;) {
    const size_t quote = find('"', end, first_end + most_continued_bytes);
    end = quote == npos ? npos : find('\n', quote, most_line_bytes);
    if (end == npos || !record.split(unread().substr(0, end))) continue;
    if (record.fault != Record::Fault::none) break;
    line_ += std::ranges::count(unread().substr(0, end), '\n');
    return end;
  }
  record.split(unread().substr(0, first_end));
  return first_end;
}

void RecordReader::skip_line() {
  do {
    const size_t end = unread().find('\n');
    start_ = end == npos ? buffer_.size() : start_ + end + 1;
    if (end != npos) return;
  } while (fill());
}

}  // namespace tessera::stores::csv
