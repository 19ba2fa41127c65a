#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "samplers/common/perf/event.hpp"

namespace tessera::samplers::perf {

/// One CPU's group of counting events, with totals that outlive the descriptors and never fall.
///
/// A CPU that goes offline takes its events with it for good, though reading them still succeeds.
/// This notices, keeps their last counts, and opens new ones. Nothing here throws, and only the
/// first open allocates.
class CpuTotals {
 public:
  /// Opens nothing yet. `pinned` is taken from the first event.
  CpuTotals(int cpu, const std::vector<perf_event_attr>& events);

  /// Starts counting if it has not, and returns 0 or the errno.
  int open();
  /// Takes the last counts and frees the counters. If they were counting, that is a gap.
  void close();

  /// Ends an interval, once per sample. If `wanted` (the CPU is online, and the sampler is not
  /// paused) it adds what was counted and reopens what has died; if not, it closes. Returns 0, or
  /// the errno of an open that failed and will be tried again.
  int update(bool wanted);

  int cpu() const { return cpu_; }
  /// The index of the event whose open failed last.
  size_t refused_event() const { return refused_event_; }
  /// The present events, empty while closed. They are new whenever openings() has risen.
  const Group& group() const { return group_; }
  uint64_t openings() const { return openings_; }

  /// The raw total. It is absent if the group did not run in the last interval, since an unchanged
  /// total would read as a rate of zero.
  std::optional<uint64_t> total(size_t event) const;
  /// The increase over the last interval. It is also absent if the counter stepped back.
  std::optional<uint64_t> increase(size_t event) const;
  /// What the kernel last gave, for an event whose value is a level and not a count.
  std::optional<uint64_t> level(size_t event) const;
  /// The share of the last interval in which the group was counting, from 0 to 1.
  double coverage() const { return coverage_; }

  uint64_t enabled_ns() const { return enabled_.total; }
  uint64_t running_ns() const { return running_.total; }
  /// How often counting has stopped, other than by multiplexing.
  uint64_t gaps() const { return gaps_; }
  /// How many readings were below the one before. Each adds nothing, and becomes the baseline.
  uint64_t retrogrades() const { return retrogrades_; }

 private:
  using Clock = std::chrono::steady_clock;

  struct Tally {
    uint64_t total = 0;
    uint64_t baseline = 0;  ///< The last reading of the present descriptor.
    uint64_t pending = 0;   ///< The increase in the interval under way.
    bool exact = true;      ///< No reading in that interval was retrograde or missing.
    std::optional<uint64_t> increase;
    std::optional<uint64_t> level;

    /// Returns false if the reading is below the one before.
    bool advance(uint64_t reading);
    void end_interval();
  };

  GroupReading::Status collect();
  void check();
  bool has_frozen();
  void discard();
  void note_gap();
  void end_interval();

  int cpu_;
  std::vector<perf_event_attr> events_;
  Group group_;
  size_t refused_event_ = 0;
  uint64_t openings_ = 0;

  std::vector<Tally> counts_;
  Tally enabled_;
  Tally running_;
  uint64_t gaps_ = 0;
  uint64_t retrogrades_ = 0;
  double coverage_ = 0;

  Clock::time_point interval_start_ = Clock::now();
  Clock::time_point last_read_;
  bool starved_ = false;      ///< The group is pinned, and has no counters.
  bool interrupted_ = false;  ///< The kernel's times do not span the interval under way.
};

}  // namespace tessera::samplers::perf
