#pragma once

#include <utility>

#include "core/host/usage.hpp"

namespace tessera::host {

/// Finds out which sampler makes a host grow. Measuring around every call would cost system calls
/// in each round, so that is done only after the host as a whole has been seen to grow.
class LeakAudit {
 public:
  struct Usage {
    int64_t bytes = 0;
    int64_t descriptors = 0;
  };

  /// Whether to measure around each call.
  bool active() const { return rounds_left_ > 0; }

  Usage measure() {
    // The lowest free descriptor rises by one for each that is leaked, until none is left.
    if (const Fd lowest_free(dup(STDERR_FILENO)); lowest_free) descriptors_ = lowest_free.get();
    return {memory_.private_bytes(), descriptors_};
  }

  /// Returns whether the host has grown enough that the supervisor should look at it now.
  /// It measures in every eighth round, and when `asked`.
  bool end_round(bool asked) {
    if (has_measured_ && !asked && !active() && ++idle_rounds_ < 8) return false;
    idle_rounds_ = 0;
    const Usage now = measure();
    // What the first round allocates does not count as growth.
    if (!std::exchange(has_measured_, true)) audited_ = now;
    const auto grown = [&](Usage& since, Usage by) {
      if (now.bytes < since.bytes + by.bytes &&
          now.descriptors < since.descriptors + by.descriptors) {
        return false;
      }
      since = now;
      return true;
    };
    rounds_left_ = grown(audited_, {256 << 10, 8}) ? 16 : std::max(rounds_left_ - 1, 0);
    return grown(reported_, {4 << 20, 64});
  }

 private:
  MemoryGauge memory_{"self"};
  int64_t descriptors_ = 0;
  Usage audited_;
  Usage reported_;
  int idle_rounds_ = 0;
  bool has_measured_ = false;
  int rounds_left_ = 0;
};

}  // namespace tessera::host
