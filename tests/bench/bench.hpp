#pragma once

#include <sys/types.h>

#include <string>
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
  uint64_t anonymous = 0;  ///< Bytes that are of no file, and so cannot be reclaimed without swap.
};

Usage usage_of(const std::vector<pid_t>& processes);
Usage usage_of(const Daemon& daemon);

double median(std::vector<double> values);
inline double mib(uint64_t bytes) {
  return static_cast<double>(bytes) / (1 << 20);
}

/// Each prints its table, and throws if samples went missing. `only` is a pattern of subjects.
void bench_node(int seconds, int runs, const std::string& only);
void bench_example_node(int rounds);
void bench_noise(int seconds, int runs);
void bench_kilohertz(int seconds, int runs);
void bench_memory();
void bench_samplers(int seconds);
void bench_collector(int seconds, int runs, const std::string& only);
void bench_scale(int seconds, int nodes);
void bench_jobs(int jobs);
void bench_alerts(int rounds, int nodes);
void bench_fan_in(int seconds, int nodes);
void bench_fleet(int minutes, int nodes);

}  // namespace tessera::test
