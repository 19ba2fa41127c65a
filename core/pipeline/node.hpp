#pragma once

#include "core/host/schedule.hpp"
#include "core/pipeline/name_clash.hpp"
#include "core/pipeline/node_clock.hpp"

namespace tessera::pipeline {

using host::Moment;

/// How long after its arrival a sample counts as fresh, if its route may hold one back for `delay`.
constexpr Nanos lifetime(Nanos interval, Nanos delay) {
  return 2 * (interval + delay) + 1s;
}

/// How a sample reached this daemon.
struct Arrival {
  Nanos delay{};         ///< How long its route may hold a sample back.
  bool backlog = false;  ///< Its sender is catching up, so it may be much older than that.
  bool local = false;    ///< It is this daemon's own.
  /// The producer's clock less this machine's, if that has just been measured.
  std::optional<Nanos> clock_offset;
};

/// All that a daemon knows of one producer, apart from its values. Times are by the steady clock.
struct Node {
  enum class State : uint8_t {
    reporting,
    moved,   ///< It reports to a partner of this daemon.
    silent,  ///< Nothing has come from it for too long.
    exempt,  ///< The same, but the configuration allows that.
  };

  /// Takes note of a sample. Returns whether that counts as backlog.
  bool note_sample(const Sample& sample, const Arrival& arrival, Moment now);

  State state(Nanos now) const;
  /// Whether a sample should have come by now, here or at a partner.
  bool is_overdue(Nanos now) const { return !is_local && now > due; }
  /// Takes note that it must wait for its share of a lagging sink.
  void note_held(Nanos now);
  /// Whether it has lately been held so much that its samples came late.
  bool is_slowed(Nanos now) const;

  Nanos silent_after{};
  bool is_exempt = false;
  bool is_local = false;       ///< It has this daemon's name.
  bool has_forwarded = false;  ///< One of its samples has come by the native protocol.

  Nanos interval{};  ///< The shortest among the sets that are coming in.
  Nanos interval_holds_until{};
  Nanos delay{};  ///< How long its route may hold a sample back.
  Nanos last_heard{};
  Nanos due{};                     ///< When its next sample should have come.
  bool heard_since_start = false;  ///< It was heard since this worker started.
  bool has_moved = false;
  Nanos backlog_until{};
  Nanos lateness{};  ///< How late its last sample came.

  NodeClock clock;
  NameClash name_clash;

  double load = 0;  ///< Values a second, by the sizes and intervals of its sets.
  /// The values that it may still send while a sink lags. See FairShare.
  double credit = 0;
  Nanos credited_at{};
  std::optional<Nanos> held_at;
  std::optional<Nanos> slowed_at;  ///< When it was last late, shortly after being held.

 private:
  void judge_slowing(Nanos now);
};

const char* name_of(Node::State state);

}  // namespace tessera::pipeline
