// Texts that the store keeps for itself in tessera__state, by name.
#pragma once

#include <string>

#include "stores/sqlite/database.hpp"

namespace tessera::sqlite {

class SavedState {
 public:
  /// Makes the table if it is missing, which needs a write transaction.
  explicit SavedState(const Database& database) : database_(database) {
    database.execute(
        "CREATE TABLE IF NOT EXISTS tessera__state (name TEXT PRIMARY KEY, value TEXT NOT NULL) "
        "WITHOUT ROWID");
  }

  /// Empty if there is none.
  std::string get(std::string_view name) const {
    Statement select(database_, "SELECT value FROM tessera__state WHERE name = ?");
    return std::string(select.with(name).step() ? select.text(0) : "");
  }

  void set(std::string_view name, std::string_view value) const {
    Statement(database_, "INSERT OR REPLACE INTO tessera__state VALUES (?, ?)")
        .with(name, value)
        .run();
  }

 private:
  const Database& database_;
};

}  // namespace tessera::sqlite
