#pragma once

#include <unordered_map>

#include "core/base/clock.hpp"

namespace tessera::prometheus {

/// Numbers by key, in memory. It notes uses and changes, for a derived class that saves it.
class NumberTable {
 public:
  struct Entry {
    uint64_t value = 0;
    uint64_t epoch = 0;
  };

  bool empty() const { return entries_.empty(); }

  /// Returns null if there is no such entry. Finding one counts as a use.
  const Entry* find(uint64_t key) {
    const auto found = entries_.find(key);
    if (found == entries_.end()) return nullptr;
    found->second.used = just_now;
    return &found->second.entry;
  }

  /// An `urgent` change should be saved at once.
  void put(uint64_t key, Entry entry, bool urgent) {
    entries_[key] = {entry, just_now};
    changed_ = true;
    urgent_ = urgent_ || urgent;
  }

  void erase(uint64_t key) {
    if (entries_.erase(key) > 0) changed_ = urgent_ = true;
  }

 protected:
  /// Stands for the time of the next save.
  static constexpr Nanos just_now = Nanos::max();

  struct Slot {
    Entry entry;
    Nanos used{};
  };

  std::unordered_map<uint64_t, Slot> entries_;
  bool changed_ = false;
  bool urgent_ = false;
};

}  // namespace tessera::prometheus
