// Finding damage in parts of the database that storing never touches, before a query needs them.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "stores/sqlite/saved_state.hpp"

namespace tessera::sqlite {

/// Reads each table of samples and its index from end to end, a little at a time. SQLite's own
/// check would hold a snapshot for hours, and the -wal would grow meanwhile.
class Scrubber {
 public:
  /// Goes on from where the last one was.
  Scrubber(const Database& database, const SavedState& state);

  /// For between transactions. It takes a small share of the time since the last call.
  void step();
  /// Needs a write transaction. It writes only now and then.
  void save();

  /// Empty while none is found.
  const std::string& damage() const { return damage_; }

 private:
  using Clock = std::chrono::steady_clock;

  /// Returns false at the end of a pass.
  bool read_some();
  bool next_table();

  const Database& database_;
  const SavedState& state_;
  std::string table_;  ///< Empty between passes.
  bool in_index_ = false;
  int64_t after_ = INT64_MIN;  ///< A rowid, or in the index a second.
  std::string damage_;

  Clock::time_point paid_until_;
  Clock::duration pass_took_{};
  Clock::time_point next_pass_;
  Clock::time_point next_save_;
  std::string saved_;
};

}  // namespace tessera::sqlite
