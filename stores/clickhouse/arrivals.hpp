// The table tessera__arrivals, which says until when samples of each day have arrived.
//
// Days are dropped by that, and not by their dates, since a node's clock may be wrong. Its times
// are those of a RetentionClock, which no wall clock can put ahead. All collectors share that clock
// by taking the latest reading that any has written.
//
// One line covers all samples whose times were near the collector's. A node whose times were far
// from it has a line of its own, so that its samples keep nobody else's.
#pragma once

#include <map>
#include <set>

#include "stores/clickhouse/cluster.hpp"
#include "stores/clickhouse/partitions.hpp"
#include "stores/common/retention_clock.hpp"

namespace tessera::clickhouse {

using std::chrono::nanoseconds;

class Arrivals {
 public:
  /// Until when a day's samples have arrived.
  struct Day {
    nanoseconds all{};
    nanoseconds timely{};  ///< 0 if no line covers them.
  };

  /// A line is written ahead, and renewed after `period`. The cluster and clock must outlive this.
  Arrivals(Cluster& cluster, stores::RetentionClock& clock, nanoseconds period);

  nanoseconds now() const { return clock_.now(); }

  /// Throws Rejected for a node whose times jump about so much that they would litter the servers
  /// with partitions.
  void note(std::string_view producer, int64_t day);
  /// Call it before the noted samples are sent. Returns whether they begin a day.
  bool record();
  /// Whether this store is writing timely samples of that day.
  bool is_writing(int64_t day) const;

  /// The arrivals of these days. One that another program wrote is given a line first.
  std::map<int64_t, Day> read(const std::map<int64_t, int64_t>& modified_by_day);
  /// The nodes with lines of their own, from which samples of the day arrived after `time`.
  std::set<std::string> late_producers(int64_t day, nanoseconds time);

 private:
  /// A day and a producer, which is empty for timely samples.
  using Key = std::pair<int64_t, std::string>;
  struct Wanderer {
    std::set<int64_t> days;
    int jumps = 0;
  };

  void follow_clock();
  void insert(const std::map<Key, nanoseconds>& lines);

  Cluster& cluster_;
  stores::RetentionClock& clock_;
  nanoseconds period_;
  int64_t today_;
  std::set<Key> noted_;
  std::optional<int64_t> last_noted_day_;  ///< Of a timely sample.
  std::map<Key, nanoseconds> recorded_;
  std::map<std::string, Wanderer, std::less<>> wanderers_;
  nanoseconds wanderers_since_{};
};

}  // namespace tessera::clickhouse
