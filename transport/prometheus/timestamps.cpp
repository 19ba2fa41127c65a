#include "transport/prometheus/timestamps.hpp"

#include <algorithm>
#include <utility>

namespace tessera::prometheus {
namespace {

/// Clocks that differ by less than this agree.
constexpr Nanos tolerance = 1min;
/// An old sample is stamped again this often, with a time that is a minute past. So it stays in
/// instant queries, and its successor has that minute in which to arrive.
constexpr Nanos repeat_every = 2min;
constexpr Nanos repeat_lag = 1min;
/// A shift shrinks by this fraction of the time that passes. A rate is off by as much meanwhile.
constexpr int slew_divisor = 200;
/// A clock that keeps its new time for this long after a step is taken to have been corrected.
constexpr Nanos probation = 24h;

/// Whether most producers agree on a time that is not ours.
bool is_outvoted(std::vector<Nanos> offsets) {
  if (offsets.size() < 2) return false;
  const auto middle = offsets.begin() + std::ssize(offsets) / 2;
  std::nth_element(offsets.begin(), middle, offsets.end());
  const auto agreeing = std::count_if(offsets.begin(), offsets.end(), [&](Nanos offset) {
    return offset != 0ns &&
           std::abs(to_seconds(offset) - to_seconds(*middle)) < to_seconds(tolerance);
  });
  return 2 * agreeing > std::ssize(offsets);
}

}  // namespace

Nanos SetTimestamps::stamp(const Sample& sample, Nanos clock_offset, Moment now) {
  const bool is_new = sample.seq != seq_ || sample.set->epoch != epoch_;
  if (is_new) {
    // The bounds keep the sums from overflowing, whatever time a peer sends.
    constexpr Nanos century = 100 * 365 * 24h;
    const Nanos offset = std::clamp(clock_offset, -century, century);
    // An offset that has come to include a step takes the shift's place.
    if (std::chrono::abs(offset - std::exchange(offset_, offset)) > tolerance / 4) shift_ = 0ns;
    place(std::clamp(sample.time, 0ns, century) - offset, now);
    epoch_ = sample.set->epoch;
    seq_ = sample.seq;
  }
  const Nanos overdue = std::max(0ns, now.wall - repeat_lag - time_);
  const Nanos stamp = time_ + overdue / repeat_every * repeat_every;
  if (stamp / 1ms > stamp_ / 1ms) return stamp_ = stamp;
  // A sample that was long on its way can be older than the last repeat of the one before.
  if (is_new) stamp_ += std::max<Nanos>(1ms, (now.wall - stamp_) / 2);
  return stamp_;
}

void SetTimestamps::place(Nanos time, Moment now) {
  const Nanos elapsed = now.steady - seen_;
  if (shift_ > 0ns) shift_ = std::max(0ns, shift_ - elapsed / slew_divisor);
  // One stamp in the future would make Prometheus drop all values until then.
  if (time + shift_ > now.wall + tolerance) shift_ = std::min(0ns, now.wall - time);
  if (seq_ != 0 && time + shift_ <= time_) shift_ = time_ + elapsed - time;
  time_ = time + shift_;
  seen_ = now.steady;
}

/// A machine that has not been told the time starts in 1970, or in 2000.
bool ClockCheck::is_set(Moment now) {
  constexpr Nanos year_2020 = 1'577'836'800s;
  return now.wall > year_2020;
}

/// The step may be the fault or its correction, and nothing here tells which.
bool ClockCheck::has_stepped(Moment now) {
  const Nanos wall_offset = now.wall - now.steady;
  if (was_set_ && std::chrono::abs(wall_offset - wall_offset_) > tolerance / 2) {
    stepped_at_ = stepped_at_.value_or(now.steady);
    if (now.steady < *stepped_at_ + probation) return true;
  }
  wall_offset_ = wall_offset;
  was_set_ = true;
  stepped_at_.reset();
  return false;
}

bool ClockCheck::is_trusted(Moment now, std::vector<Nanos> offsets) {
  return is_set(now) && !has_stepped(now) && !is_outvoted(std::move(offsets));
}

}  // namespace tessera::prometheus
