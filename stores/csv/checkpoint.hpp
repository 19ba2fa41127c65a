#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <tessera/fd.hpp>

#include "stores/csv/settings.hpp"

namespace tessera::stores {

/// How much of a data file is committed.
struct FileState {
  std::string name;
  /// Which lines may continue it. A HEADER or KIND file has of/NAME, naming its data file.
  std::string series;
  int64_t started = 0;  ///< Seconds since 1970.
  uint64_t samples = 0;
  uint64_t size = 0;
  std::string tail = "-";  ///< A digest of the last bytes: a file that somebody edited is not cut.

  /// Whether ldmsd may write under this name too. Then only what was announced here is ever cut.
  bool is_shared = false;
  uint64_t announced = 0;  ///< How many bytes may follow `size`.
  std::string head = "-";  ///< The first of them, in hexadecimal.

  /// Whether the store made the file, and no commit has covered it yet.
  bool is_new() const { return tail == "-"; }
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
  CheckpointFile(Folder folder, const std::string& store_name);

  /// An empty checkpoint if there is none yet.
  Checkpoint load() const;
  /// After a crash or a power cut the checkpoint is the old one or the new one.
  void save(const Checkpoint& checkpoint);
  /// Whether somebody has removed or overwritten what was saved last.
  bool was_replaced() const;
  const std::string& path() const { return path_; }

 private:
  void require_lock() const;

  Folder folder_;
  std::string path_;
  std::string lock_path_;
  Fd lock_;
  std::string saved_text_;
};

}  // namespace tessera::stores
