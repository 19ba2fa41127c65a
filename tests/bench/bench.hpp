#pragma once

#include <sys/types.h>

#include <vector>

#include "core/base/clock.hpp"

namespace tessera::test {

class Daemon;

/// Of all threads of some processes, since they started.
struct Usage {
  Nanos cpu{};
  uint64_t wake_ups = 0;
  uint64_t pss = 0;  ///< Bytes. Libraries are shared with the collector and the benchmark.
  /// Bytes, if nothing else on the machine shared a page with them.
  uint64_t memory_alone = 0;
};

Usage usage_of(const std::vector<pid_t>& processes);
Usage usage_of(const Daemon& daemon);

/// Each prints its table, and returns the exit status.
int bench_node(int seconds, int runs);
int bench_scale(int seconds, int nodes);

}  // namespace tessera::test
