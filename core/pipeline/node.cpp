#include "core/pipeline/node.hpp"

namespace tessera::pipeline {

bool Node::note_sample(const Sample& sample, const Arrival& arrival, Moment now) {
  const Nanos its_interval = sample.set->interval;
  delay = arrival.delay;
  if (its_interval <= interval || now.steady > interval_holds_until) {
    interval = its_interval;
    interval_holds_until = now.steady + lifetime(interval, delay);
  }
  last_heard = now.steady;
  due = now.steady + interval + delay;
  heard_since_start = true;
  has_moved = false;
  is_local = is_local || arrival.local;  // a reload may have changed this daemon's name
  name_clash.observe(sample, now.steady);

  // The last frame of a backlog is not marked, since nothing waits behind it.
  if (arrival.backlog) backlog_until = now.steady + 2 * delay + 2s;
  const bool is_backlog = now.steady < backlog_until;
  if (arrival.clock_offset) {
    clock.set(*arrival.clock_offset);
  } else if (!is_backlog && !arrival.local) {
    clock.observe(sample.time - now.wall, its_interval, delay, now.steady);
  }
  lateness = now.wall - sample.time + clock.offset();
  judge_slowing(now.steady);
  return is_backlog;
}

Node::State Node::state(Nanos now) const {
  if (is_local || now - due <= silent_after) return has_moved ? State::moved : State::reporting;
  return is_exempt ? State::exempt : State::silent;
}

void Node::note_held(Nanos now) {
  held_at = now;
  judge_slowing(now);
}

void Node::judge_slowing(Nanos now) {
  if (held_at && now - *held_at < 10s && lateness > interval + delay + 5s) slowed_at = now;
}

/// It is let through in bursts, so its lateness swings. The verdict outlasts them.
bool Node::is_slowed(Nanos now) const {
  return slowed_at && now - *slowed_at < 10s;
}

const char* name_of(Node::State state) {
  constexpr const char* names[] = {"reporting", "moved", "silent", "exempt"};
  return names[static_cast<size_t>(state)];
}

}  // namespace tessera::pipeline
