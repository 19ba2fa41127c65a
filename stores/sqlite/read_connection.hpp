#pragma once

#include <filesystem>
#include <optional>

#include "stores/sqlite/database.hpp"

namespace tessera::sqlite {

/// A read-only connection to a store's database, that leaves no file behind.
///
/// Without a -wal file nobody has the database open. SQLite would make one, which a reader may
/// have no right to do, and which would lock out a daemon that runs as another user. So such a
/// database is read as a fixed file, and is watched for changes.
class ReadConnection {
 public:
  /// The path is no link.
  explicit ReadConnection(const std::string& path);

  const Database& database() const { return database_; }

  /// Runs `action` on one state of the database.
  template <class Action>
  auto in_snapshot(Action action) const {
    database_.execute("BEGIN");
    auto result = action();
    database_.execute("COMMIT");
    require_unchanged();
    return result;
  }

  /// Throws if the database is read as a fixed file, and has not stayed so.
  void require_unchanged() const;

 private:
  std::optional<std::filesystem::file_time_type> fixed_since_;
  Database database_;
};

}  // namespace tessera::sqlite
