#pragma once

#include <sys/stat.h>

#include <algorithm>

#include "core/host/alarm.hpp"
#include "core/host/messages.hpp"

namespace tessera::host {

/// A host's end of the alarm that makes the supervisor look at it. It rings no later than a timeout
/// after any call of a plugin begins. A host that is well keeps it from ringing at all.
class WatchdogAlarm {
 public:
  explicit WatchdogAlarm(Fd timer) : alarm_(std::move(timer)) {}

  /// For a call between rounds.
  void before_call(Nanos now, Nanos timeout) {
    if (rings_at_ > now + timeout) alarm_.set(rings_at_ = now + timeout, watchdog_repeat);
    postpone_at_ = 0ns;
  }

  /// The supervisor must look a few times to find out which of several samplers is slow.
  void let_ring(Nanos now) { rings_until_ = now + 6 * longest_unwatched; }

  /// Whether it must be postponed now, or could ring during the next round.
  bool is_near(Nanos now, Nanos next_round) const {
    return next_round >= postpone_at_ && now >= rings_until_;
  }

  /// A host that sleeps cannot hang, so the timeout counts from its next round. Only a plugin's own
  /// threads can leak meanwhile.
  void postpone(Nanos now, Nanos next_round, Nanos timeout) {
    const bool needs_look = next_round - now > longest_unwatched && has_threads();
    alarm_.set(rings_at_ = (needs_look ? now : next_round) + timeout, watchdog_repeat);
    postpone_at_ = std::min(rings_at_ - timeout / 4, now + longest_unwatched * 3 / 4);
  }

 private:
  /// The folder has two links, and one for each thread.
  static bool has_threads() {
    struct stat status{};
    return stat("/proc/self/task", &status) != 0 || status.st_nlink != 3;
  }

  Alarm alarm_;
  Nanos rings_at_ = Nanos::max();  // at the latest, since the supervisor may bring it forward
  Nanos postpone_at_{};
  Nanos rings_until_{};
};

}  // namespace tessera::host
