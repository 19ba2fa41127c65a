#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "stores/csv/checkpoint.hpp"

namespace tessera::stores {

void write_all(const Fd& fd, std::string_view bytes, const std::string& path);

/// A CSV file that grows at its end. It holds a descriptor only from append() until sync().
class DataFile {
 public:
  /// Touches nothing. A file with nothing committed is made by the first append().
  DataFile(const std::string& directory, FileState committed);
  DataFile(DataFile&&) = default;
  ~DataFile();

  /// Takes the file back to its committed state, which removes one that was never committed.
  /// Returns whether it can be continued.
  bool restore();

  /// Whether the file is as this object left it: not moved, deleted, replaced or truncated.
  bool is_untouched() const;

  void append(std::string_view lines);
  void sync();
  void mark_committed() { committed_ = written_; }

  bool is_open() const { return static_cast<bool>(fd_); }
  const FileState& committed() const { return committed_; }
  /// Its tail is right only after sync().
  const FileState& written() const { return written_; }

 private:
  std::string tail_digest(const Fd& fd) const;

  std::string path_;
  FileState committed_;
  FileState written_;
  ino_t inode_ = 0;
  Fd fd_;
};

}  // namespace tessera::stores
