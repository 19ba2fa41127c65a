#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "stores/csv/checkpoint.hpp"

namespace tessera::stores {

void write_all(const Fd& fd, std::string_view bytes, const std::string& path);
/// Returns fewer than `size` bytes only at the end of the file.
std::string read_part(const Fd& fd, uint64_t offset, size_t size, const std::string& path);
/// FileState::tail for the first `size` bytes of a file.
std::string tail_digest(const Fd& fd, uint64_t size, const std::string& path);

/// A CSV file that grows at its end. It holds a descriptor only from append() until sync().
class DataFile {
 public:
  enum class Restored : uint8_t {
    ready,   ///< It can be continued.
    ended,   ///< It is gone, or somebody has changed it.
    buried,  ///< It keeps uncommitted lines, since another program has written after them.
  };

  /// Touches nothing. A new file is made by the first append().
  DataFile(const Folder& folder, FileState committed);
  DataFile(DataFile&&) = default;
  ~DataFile();

  /// Takes the file back to its committed state, which removes one that was never committed.
  Restored restore();

  /// Whether the file is as this object left it: not moved, deleted, replaced or truncated.
  bool is_untouched() const;
  /// Whether another program has added to it.
  bool has_grown() const;

  /// For a shared file, committed() must be saved between this and append().
  void announce(std::string_view lines);
  void append(std::string_view lines, uint64_t samples);
  void sync();
  void mark_committed() { committed_ = written_; }

  bool is_open() const { return static_cast<bool>(fd_); }
  const FileState& committed() const { return committed_; }
  /// Its tail is right only after sync().
  const FileState& written() const { return written_; }

 private:
  /// The size of what is under the name, if that is still the same file.
  std::optional<uint64_t> size_in_place() const;
  /// Whether what follows the committed size begins as was announced.
  bool has_announced_head(const Fd& fd) const;
  /// Whether all that follows the committed size is the store's own.
  bool may_cut(const Fd& fd) const;

  std::string path_;
  mode_t mode_;
  FileState committed_;
  FileState written_;
  ino_t inode_ = 0;
  Fd fd_;
};

}  // namespace tessera::stores
