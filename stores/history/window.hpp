#pragma once

#include <algorithm>
#include <vector>

#include "stores/history/format.hpp"

namespace tessera::history {

/// A store is read node by node, and its samples are given in the order of time. A window holds
/// what all nodes have in a short period, and shortens that period when it holds too much.
template <class Item>
class Window {
 public:
  /// Going backwards, it keeps the end of its period.
  Window(Period period, bool backwards, size_t most_bytes)
      : period_(period), backwards_(backwards), most_bytes_(most_bytes) {}

  Period period() const { return period_; }
  bool was_shortened() const { return was_shortened_; }

  /// The period is cut only at the times of items.
  void add(Nanos time, size_t bytes, Item item) {
    if (!period_.contains(time)) return;
    entries_.push_back({time, bytes + sizeof(Entry), std::move(item)});
    bytes_ += entries_.back().bytes;
    if (bytes_ > most_bytes_) shorten();
  }

  /// In the order of the reading. Those of one time are as they were added, or in its reverse.
  std::vector<Item> take() {
    std::stable_sort(entries_.begin(), entries_.end(),
                     [](const Entry& one, const Entry& other) { return one.time < other.time; });
    std::vector<Item> items;
    items.reserve(entries_.size());
    for (Entry& entry : entries_) items.push_back(std::move(entry.item));
    entries_ = {};
    if (backwards_) std::reverse(items.begin(), items.end());
    return items;
  }

 private:
  struct Entry {
    Nanos time;
    size_t bytes;
    Item item;
  };

  void shorten() {
    std::vector<Nanos> times;
    times.reserve(entries_.size());
    for (const Entry& entry : entries_) times.push_back(entry.time);
    std::sort(times.begin(), times.end());
    times.erase(std::unique(times.begin(), times.end()), times.end());
    if (times.size() > 1) {
      (backwards_ ? period_.since : period_.until) = times[times.size() / 2];
      was_shortened_ = true;
    }
    std::erase_if(entries_, [&](const Entry& entry) { return !period_.contains(entry.time); });
    bytes_ = 0;
    for (const Entry& entry : entries_) bytes_ += entry.bytes;
    // What belongs to one moment must be held whole.
    if (times.size() == 1) most_bytes_ += most_bytes_ / 4;
  }

  Period period_;
  bool backwards_;
  size_t most_bytes_;
  size_t bytes_ = 0;
  bool was_shortened_ = false;
  std::vector<Entry> entries_;
};

}  // namespace tessera::history
