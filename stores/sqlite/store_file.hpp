// The store's connection to its database, and the care of the files behind it.
#pragma once

#include <tessera/context.hpp>

#include "stores/sqlite/commit_count.hpp"
#include "stores/sqlite/disk_room.hpp"

namespace tessera::sqlite {

/// Throws if no store could be opened at this path. It creates, changes and locks nothing.
void check_path(const std::string& path);

class StoreFile {
 public:
  /// Makes the database, with its catalogue, if it is missing.
  StoreFile(const std::string& path, Context context);
  StoreFile(const StoreFile&) = delete;
  StoreFile& operator=(const StoreFile&) = delete;
  ~StoreFile();

  const Database& database() const { return database_; }
  /// As of the last measure().
  const DiskRoom& room() const { return room_; }
  void measure() { room_.measure(database_); }

  void begin() const { database_.execute("BEGIN IMMEDIATE"); }
  /// Throws if somebody has moved, deleted or overwritten the file.
  void commit();

 private:
  void configure(bool is_new) const;
  void require_in_place();
  bool is_overwritten();
  uint64_t shm_inode() const;

  DiskRoom room_;
  Database database_;
  uint32_t last_count_in_file_ = 0;
  uint64_t shm_inode_ = 0;
};

}  // namespace tessera::sqlite
