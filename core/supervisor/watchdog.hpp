// Judging a plugin host from outside, by the board and by /proc.
#pragma once

#include <vector>

#include "core/host/board.hpp"
#include "core/supervisor/sampler.hpp"

namespace tessera::supervisor {

/// Why a host has ended or must end.
struct Verdict {
  std::vector<Sampler*> culprits;  ///< None if no plugin is at fault.
  host::State state = host::State::crashed;
  std::string cause;
};

struct Examination {
  std::optional<Verdict> verdict;
  Nanos look_again_at;     ///< The earliest time at which a sampler can have hung.
  bool is_asleep = false;  ///< It waits for a round, and has set its alarm for that.
};

Examination examine(const HostProcess& process, const std::vector<Sampler*>& samplers,
                    const host::Board& board, Nanos now);

/// A sampler that returns in time, but so slowly that others in its host miss their ticks.
Sampler* find_slow_sampler(const std::vector<Sampler*>& samplers, const host::Board& board);

/// `status` is from waitpid().
Verdict diagnose_exit(int status, const std::vector<Sampler*>& samplers, const host::Board& board);

}  // namespace tessera::supervisor
