// Time stamps that Prometheus will take. It drops a value that is not newer than the last of its
// series, over 10 minutes ahead or about an hour old, and its instant queries look 5 minutes back.
#pragma once

#include <optional>
#include <vector>

#include "core/host/schedule.hpp"
#include "core/model/sample.hpp"

namespace tessera::prometheus {

using host::Moment;

/// Stamps one set's samples.
class SetTimestamps {
 public:
  /// `clock_offset` is how far the producer's clock is known to be ahead of this daemon's.
  Nanos stamp(const Sample& sample, Nanos clock_offset, Moment now);

 private:
  /// Sets `time_` for a new sample that claims to be of `time`.
  void place(Nanos time, Moment now);

  uint64_t epoch_ = 0;
  uint64_t seq_ = 0;  ///< 0 before the first sample.
  Nanos time_{};      ///< Of that sample, with the shift.
  Nanos seen_{};      ///< When it was first scraped, by the steady clock.
  Nanos offset_{};
  Nanos shift_{};  ///< Bridges a step of the producer's clock that its offset does not show.
  Nanos stamp_{};  ///< The last that was given.
};

/// Looks for signs that this daemon's own clock is wrong, since a scrape does not tell the time.
class ClockCheck {
 public:
  explicit ClockCheck(Moment start)
      : wall_offset_(start.wall - start.steady), was_set_(is_set(start)) {}

  /// `offsets` has the clock offset of each producer.
  bool is_trusted(Moment now, std::vector<Nanos> offsets);

 private:
  static bool is_set(Moment now);
  bool has_stepped(Moment now);

  Nanos wall_offset_;  ///< The wall clock less the steady one, as it was before any step.
  bool was_set_;
  std::optional<Nanos> stepped_at_;
};

}  // namespace tessera::prometheus
