// Opening a store for writing.
#pragma once

#include <tessera/fd.hpp>

#include "stores/common/retention_clock.hpp"
#include "stores/history/connection.hpp"

namespace tessera::history {

/// Several processes may add samples, but only one at a time makes, rewrites or deletes files.
class StoreLock {
 public:
  enum class Wait : uint8_t { no, yes };

  StoreLock(const std::string& directory, Wait wait);
  bool is_held() const { return is_held_; }

 private:
  Fd directory_;
  bool is_held_;
};

/// Throws what opening the store would refuse its place for. It changes nothing.
void check_place(const std::string& directory);

/// The name under which a damaged head is kept, once what can be read of it has been taken over.
constexpr const char* damaged_head_name = "head.damaged.db";
/// Makes the next opening replace the head.
void mark_head_damaged(const std::string& directory);

/// Makes the store if it is missing, and replaces a damaged head.
std::unique_ptr<WriteFile> open_head(const std::string& directory, int64_t wal_bytes);

/// Enters in the head the days' files that it does not know, as those of a backup, with their
/// layouts, so that a reader need not open every file. They begin to age `now`.
void adopt_files(const std::string& directory, WriteFile& head, Nanos now);

/// Empty if there is none.
std::string read_state(Connection& head, std::string_view name);
void write_state(Connection& head, std::string_view name, std::string_view value);

constexpr const char* clock_state = "clock";
stores::RetentionClock saved_clock(Connection& head);

}  // namespace tessera::history
