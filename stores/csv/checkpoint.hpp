#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <tessera/fd.hpp>

namespace tessera::stores {

/// How much of a data file is committed.
struct FileState {
  std::string name;
  int64_t started = 0;     ///< Seconds since 1970.
  uint64_t size = 0;       ///< 0 for a file that no commit has covered yet.
  std::string tail = "-";  ///< A digest of the last bytes: a file that somebody edited is not cut.

  bool operator==(const FileState&) const = default;
};

struct Checkpoint {
  std::string cursor;
  std::vector<FileState> files;  ///< Every file that may hold lines from after the cursor.

  bool operator==(const Checkpoint&) const = default;
};

/// A store's checkpoint on disk, locked against other processes for as long as this lives.
class CheckpointFile {
 public:
  /// Makes the directory if it is missing.
  CheckpointFile(std::string directory, const std::string& store_name);

  /// An empty checkpoint if there is none yet.
  Checkpoint load() const;
  /// After a crash or a power cut the checkpoint is the old one or the new one.
  void save(const Checkpoint& checkpoint) const;

 private:
  void require_lock() const;

  std::string directory_;
  std::string path_;
  std::string lock_path_;
  Fd lock_;
};

}  // namespace tessera::stores
