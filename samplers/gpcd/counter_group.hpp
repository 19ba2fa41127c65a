#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "samplers/gpcd/device.hpp"

namespace tessera::samplers::gpcd {

/// The counters of one tile or NIC, as totals that go on across wraps and resets. A total starts
/// from its register's value.
class CounterGroup {
 public:
  /// `most_per_second` is more than any counter can gain. A larger change is a reset, not a wrap.
  explicit CounterGroup(double most_per_second) : most_per_second_(most_per_second) {}

  /// Adds a counter that is in the low `bits` of its register, and returns its slot in the batch.
  size_t add(Batch& batch, uint64_t address, unsigned bits) {
    return counters_.emplace_back(Counter{batch.add(address), UINT64_MAX >> (64 - bits)}).slot;
  }

  /// To be called after each read of the batch that succeeds.
  void update(const Batch& batch) {
    if (!batch.was_read_before()) {
      for (Counter& counter : counters_) counter.total = counter.last = counter.value(batch);
      return;
    }
    const double most = most_per_second_ * (batch.most_seconds() + clock_slack_seconds);
    const auto is_credible = [&](const Counter& counter) {
      const bool may_have_lapped = most >= static_cast<double>(counter.mask);
      return !may_have_lapped && static_cast<double>(counter.step(batch)) <= most;
    };
    has_changes_ = std::all_of(counters_.begin(), counters_.end(), is_credible);
    if (!has_changes_) ++resets_;
    for (Counter& counter : counters_) {
      // If one counter was reset, every step back counts as a reset, even one that could be a wrap.
      const bool counts =
          has_changes_ || (is_credible(counter) && counter.value(batch) >= counter.last);
      counter.change = counts ? counter.step(batch) : 0;
      counter.total += counter.change;
      counter.last = counter.value(batch);
    }
  }

  /// Whether change() is known for every counter. It is not after the first read, or after a reset.
  bool has_changes() const { return has_changes_; }
  uint64_t change(size_t counter) const { return counters_[counter].change; }
  uint64_t total(size_t counter) const { return counters_[counter].total; }
  uint64_t resets() const { return resets_; }
  size_t size() const { return counters_.size(); }

 private:
  /// Allows for a coarse clock source.
  static constexpr double clock_slack_seconds = 0.01;

  struct Counter {
    size_t slot;
    uint64_t mask;
    uint64_t last = 0;
    uint64_t change = 0;
    uint64_t total = 0;

    uint64_t value(const Batch& batch) const { return batch.value(slot) & mask; }
    uint64_t step(const Batch& batch) const { return (value(batch) - last) & mask; }
  };

  double most_per_second_;
  std::vector<Counter> counters_;
  bool has_changes_ = false;
  uint64_t resets_ = 0;
};

}  // namespace tessera::samplers::gpcd
