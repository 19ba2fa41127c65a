#include "core/pipeline/node_clock.hpp"

#include <algorithm>

namespace tessera::pipeline {

using std::chrono::abs;

void NodeClock::set(Nanos offset) {
  offset_ = abs(offset) > tolerance ? offset : 0ns;
  suspected_.reset();
}

void NodeClock::observe(Nanos ahead, Nanos interval, Nanos delay, Nanos now) {
  if (abs(ahead) <= tolerance) return set(0ns);
  // The route alone can make a sample this late.
  if (ahead < 0ns && -ahead <= tolerance + 2 * delay + interval) return;

  // The sample with the shortest delay gives the best estimate of the offset.
  const Nanos jitter = 2 * delay + 2s;
  if (offset_ != 0ns && abs(ahead - offset_) <= jitter) {
    return set(ahead > offset_ + 1s ? ahead : offset_);
  }
  if (ahead > 0ns) return set(ahead);

  // Old stamps may also be the end of a backlog. Its offset shrinks, and a wrong clock's stays.
  if (!suspected_ || abs(ahead - suspected_->offset) > jitter) suspected_ = {ahead, now};
  if (now - suspected_->since >= 2 * jitter) set(std::max(suspected_->offset, ahead));
}

}  // namespace tessera::pipeline
