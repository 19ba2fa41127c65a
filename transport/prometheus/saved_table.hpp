#pragma once

#include <string>
#include <unordered_map>

#include "core/base/clock.hpp"

namespace tessera::prometheus {

/// Numbers by key that outlive the daemon, as the series in Prometheus do. An entry that is not
/// used for a week is dropped. Times are by the steady clock.
class SavedTable {
 public:
  struct Entry {
    uint64_t value = 0;
    uint64_t epoch = 0;
  };

  /// Makes a table that is never saved.
  SavedTable() = default;
  /// Reads as much of the file as is there and whole.
  SavedTable(std::string path, Nanos now);

  bool empty() const { return entries_.empty(); }
  /// Returns null if there is no such entry. Finding one counts as a use.
  const Entry* find(uint64_t key);
  /// An `urgent` change is written by the next save(), and any other within a minute.
  void put(uint64_t key, Entry entry, bool urgent);
  void erase(uint64_t key);

  /// Call it after each round of uses. A failure is logged, and tried again.
  void save(Nanos now);

 private:
  struct Slot {
    Entry entry;
    Nanos used{};
  };

  std::string path_;
  std::unordered_map<uint64_t, Slot> entries_;
  Nanos written_{};
  bool changed_ = false;
  bool urgent_ = false;
  bool failing_ = false;
};

}  // namespace tessera::prometheus
