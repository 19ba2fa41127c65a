// Telling whether a database file and its -wal file belong together. SQLite does not check that:
// it would lay the -wal's pages over a backup that was copied into place, and so destroy it.
//
// The store counts its commits in PRAGMA user_version, which is in the first page. So each commit
// puts the count into the -wal, and each checkpoint brings it to the database file.
#pragma once

#include <cstdint>
#include <optional>

#include "stores/sqlite/database.hpp"

namespace tessera::sqlite {

/// From `first` to `last`, both included. Counts wrap around.
struct CountRange {
  uint32_t first;
  uint32_t last;

  bool contains(uint32_t count) const { return count - first <= last - first; }
};

/// Needs a write transaction. Returns the new count.
uint32_t count_commit(const Database& database);

/// The count in the file itself, whatever the -wal holds. Nothing unless it is a database in WAL
/// mode, which a copy by VACUUM INTO is not.
std::optional<uint32_t> count_in_file(const Database& database);

/// Whether the -wal holds commits to another file, or to another age of this one. Ask before the
/// connection's first statement.
bool has_foreign_wal(const Database& database);

}  // namespace tessera::sqlite
