#pragma once

#include "stores/common/retention_clock.hpp"
#include "stores/history/connection.hpp"

namespace tessera::history {

/// What a store's options let it keep.
struct Limits {
  std::array<std::optional<Nanos>, 3> max_age;  ///< By tier.
  /// In percent of what the store has and what is free on its file system.
  int64_t disk_share = 90;
  std::optional<int64_t> max_bytes;
};

/// What a store's files take, and may take.
struct Usage {
  struct File : DayFile {
    int64_t bytes;
  };

  static Usage measure(const std::string& directory, const Limits& limits);

  int64_t total() const { return head + by_tier[0] + by_tier[1] + by_tier[2]; }
  /// For a batch or a -wal file, so that several of those fit in what is left free.
  int64_t batch_bytes() const { return std::clamp<int64_t>(limit / 128, 32 << 10, 16 << 20); }

  std::vector<File> files;
  int64_t head = 0;
  std::array<int64_t, 3> by_tier{};
  int64_t free = 0;
  int64_t limit = 0;
};

/// Deletes days' files. A file's age counts from when it was last written, by the store's own
/// clock, so no wrong wall clock makes it go early. The caller holds the StoreLock.
class Retention {
 public:
  struct Evicted {
    uint64_t samples = 0;
    std::vector<DayFile> files;
  };

  Retention(std::string directory, Limits limits)
      : directory_(std::move(directory)), limits_(limits) {}

  /// Those that are past their age. A file that the head does not know begins to age now.
  std::vector<std::string> find_expired(const Usage& usage, WriteFile& head, Nanos now) const;

  /// Deletes files until the store is within its limit. It writes nothing, since the disk may be
  /// full.
  Evicted make_room(Usage& usage) const;

 private:
  std::string directory_;
  Limits limits_;
};

}  // namespace tessera::history
