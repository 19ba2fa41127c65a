#pragma once

#include <algorithm>
#include <set>
#include <vector>

#include "core/host/board.hpp"
#include "core/host/schedule.hpp"
#include "core/supervisor/messages.hpp"

namespace tessera::worker {

/// Tells from the board whether another host is about to hand over the samples of the same tick.
class RoundWatch {
 public:
  explicit RoundWatch(const host::Board& board) : board_(board) {}

  void follow(const Roster& roster, Nanos forward_every) {
    slots_.clear();
    if (std::ranges::none_of(roster.samplers, &SamplerStatus::isolated)) return;
    // A host with several rounds in a period hands over only after the last.
    std::set<int32_t> quick_hosts;
    for (const SamplerStatus& sampler : roster.samplers) {
      if (sampler.interval < std::min(forward_every, host::longest_hand_over))
        quick_hosts.insert(sampler.pid);
    }
    for (const SamplerStatus& sampler : roster.samplers) {
      if (sampler.state == host::State::running && !quick_hosts.contains(sampler.pid))
        slots_.push_back(sampler.slot);
    }
  }

  bool expects_more() const {
    if (slots_.empty()) return false;
    const Nanos now = steady_now();
    return std::ranges::any_of(slots_, [&](uint32_t slot) {
      const Nanos due(board_.slot(slot).due_at);
      return due > now - longest_round && due < now + host::same_tick;
    });
  }

 private:
  /// A host that is later than this may have hung.
  static constexpr Nanos longest_round = 250ms;

  const host::Board& board_;
  std::vector<uint32_t> slots_;
};

}  // namespace tessera::worker
