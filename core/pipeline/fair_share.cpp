#include "core/pipeline/fair_share.hpp"

#include <algorithm>

namespace tessera::pipeline {
namespace {

/// No node is held below this many values a second. One of 128 CPUs sends a sixth of it at 1 Hz.
constexpr double least_share = 10'000;
constexpr uint64_t values_between_marks = 16 << 10;
constexpr size_t max_marks = 4096;

}  // namespace

FairShare::FairShare(journal::Journal& journal, const Latest& latest, Nanos forward_every)
    : journal_(journal), latest_(latest), forward_every_(forward_every) {}

void FairShare::charge(Node& node, const SetInfo& set, Nanos now) {
  values_ += journal::weight_of(set);
  if (values_ - marks_.back().values >= values_between_marks) {
    if (marks_.size() == max_marks) marks_.pop_front();
    marks_.push_back({journal_.end(), values_});
  }
  if (is_limited(node, now)) node.credit -= static_cast<double>(journal::weight_of(set));
}

bool FairShare::must_wait(Node& node, Nanos now) {
  if (node.credit >= 0) return false;
  if (!is_limited(node, now) || node.credit >= 0) return false;
  node.note_held(now);
  return true;
}

bool FairShare::is_limited(Node& node, Nanos now) {
  if (node.load <= least_share || node.is_local) return false;
  const std::optional<double> speed = lagging_speed(now);
  if (!speed) return false;
  if (now >= share_holds_until_) {
    share_ = share_of(*speed, now);
    share_holds_until_ = now + 500ms;
  }
  if (node.load <= share_) return false;
  // A node can save up at most a second's worth of credit.
  const Nanos elapsed = now - std::exchange(node.credited_at, now);
  node.credit = std::min(node.credit + share_ * to_seconds(elapsed), share_);
  return true;
}

std::optional<double> FairShare::lagging_speed(Nanos now) {
  std::optional<double> slowest;
  for (const journal::Cursor& cursor : journal_.cursors()) {
    if (!cursor.working()) continue;
    const journal::Cursor::State state = cursor.state();
    // What the forwarder has sent may wait in the next tier's socket, so only its acks count.
    const bool forwards = cursor.name() == journal::forward_sink;
    const uint64_t passed = values_before(forwards ? state.kept : state.read);
    const uint64_t taken = forwards ? passed : state.values_read;

    // A sink lags if it has more left than it took in about the last second. Acks come only
    // once in each period of sending.
    const Nanos span = forwards ? 500ms + forward_every_ * 3 / 2 : 1s;
    std::deque<Progress>& history = progress_[cursor.name()];
    if (history.empty() || now - history.back().time > span / 10) history.push_back({now, taken});
    while (history.size() > 1 && now - history[1].time > span) history.pop_front();
    const double speed = static_cast<double>(taken - std::min(taken, history.front().values)) /
                         to_seconds(std::max(now - history.front().time, span));
    if (static_cast<double>(values_ - passed) > least_allowed_lag + speed * to_seconds(span)) {
      slowest = std::min(speed, slowest.value_or(speed));
    }
  }
  return slowest;
}

/// Every node may send four times the load of the node at the 25th percentile. Those that want more
/// divide half of the sink's remaining throughput, so that the sink still catches up.
double FairShare::share_of(double speed, Nanos now) const {
  std::vector<double> loads = {0};  // for a node that has yet to come
  latest_.for_each_node([&](const std::string&, const Node& node) {
    if (!node.is_local && node.state(now) == Node::State::reporting) loads.push_back(node.load);
  });
  std::sort(loads.begin(), loads.end());
  double share = std::max(least_share, 4 * loads[(loads.size() - 1) / 4]);
  for (const double load : loads) speed -= std::min(load, share);

  double spare = std::max(speed, 0.0) / 2;
  for (auto load = std::upper_bound(loads.begin(), loads.end(), share); load != loads.end();
       ++load) {
    const auto claimants = static_cast<double>(loads.end() - load);
    if ((*load - share) * claimants > spare) return share + spare / claimants;
    spare -= (*load - share) * claimants;
    share = *load;
  }
  return share;
}

uint64_t FairShare::values_before(journal::Position position) const {
  const auto after = std::partition_point(marks_.begin() + 1, marks_.end(), [&](const Mark& mark) {
    return mark.position <= position;
  });
  return std::prev(after)->values;
}

}  // namespace tessera::pipeline
