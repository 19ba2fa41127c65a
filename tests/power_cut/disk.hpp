#pragma once

#include <sys/types.h>

#include <atomic>
#include <map>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include <tessera/fd.hpp>

#include "tests/support/program.hpp"

namespace tessera::test {

/// The disk under a directory, from one power-on to the cut. It keeps no more than POSIX promises:
/// syncing a file keeps its content, and only syncing a directory keeps the names in it.
class Disk {
 public:
  /// All that is under `root` now is on the disk. It listens at `socket_path`, outside `root`.
  /// Syncs of the paths that match the pattern `ignored_paths` succeed, and keep nothing.
  Disk(const std::string& root, std::string socket_path, std::string ignored_paths = "");
  Disk(const Disk&) = delete;
  Disk& operator=(const Disk&) = delete;
  ~Disk();

  /// The variables that make a program use this disk.
  Words environment() const;

  /// Makes the power fail during a sync, counted from 1 for the next.
  void fail_at_sync(int64_t number) { syncs_left_ = number; }
  bool is_off() const { return off_; }
  /// From here on no sync succeeds. Returns the path of the one that was cut short, if any.
  std::string switch_off();

  /// Takes the files back to their last syncs. The power must be off, and the writers dead.
  void roll_back();
  /// The same, but a random part of what was not synced has reached the disk too: whole
  /// directories, and sectors of files.
  void roll_back_in_part(std::mt19937& random);

 private:
  using Entries = std::map<std::string, ino_t>;

  /// A file or a directory, as of its last sync.
  struct Inode {
    Fd handle;  ///< Keeps it readable once it is deleted, and keeps its number from reuse.
    mode_t mode = 0;
    std::string content;
    Entries entries;

    std::string path() const;
  };

  ino_t track(const std::string& path);
  Entries list(const Inode& directory);
  void sync(ino_t number);
  void sync_tree(ino_t number);
  void serve();
  void answer(const Fd& client);
  void restore(std::mt19937* random);
  void write_tree(ino_t number, const std::string& path, std::mt19937* random);

  const std::string root_;
  const std::string socket_path_;
  const std::string ignored_paths_;
  std::map<ino_t, Inode> inodes_;
  ino_t root_number_ = 0;
  std::atomic<int64_t> syncs_left_ = INT64_MAX;
  std::string cut_short_;
  std::atomic<bool> off_ = false;
  Fd listener_;
  Fd unanswered_;
  std::thread thread_;
};

}  // namespace tessera::test
