// A modelled site, for benchmarks, tests and the demo. docs/performance.md describes the model.
#pragma once

#include <functional>
#include <random>
#include <vector>

#include "core/model/sample.hpp"

namespace tessera::test {

constexpr Nanos model_interval = 10s;

/// A node of 128 CPUs that runs one job after another, with idle minutes between them. Its number
/// is its seed.
class ModelledNode {
 public:
  explicit ModelledNode(int number);

  static std::string name_of(int number);

  /// The next sample of each of its seven sets, taken just after `tick`.
  const std::vector<Sample>& sample(Nanos tick);

 private:
  struct Job {
    std::string id;  ///< Empty while the node is idle.
    int steps_left = 0;
    double busy = 0;
    uint64_t memory_kb = 0;
    uint64_t cpu_us = 0;
  };

  uint64_t below(uint64_t limit) { return random_() % limit; }
  /// Roughly normal, with a deviation of 1.
  double noise();
  void next_job();
  /// Returns the jiffies that were busy.
  uint64_t advance_cpus();
  void advance_job(uint64_t busy);
  /// The first cells wander as gauges, and some of the others grow as counters.
  void wander(Sample& sample, size_t first, size_t gauges, size_t counters, uint64_t unit);

  int number_;
  std::mt19937_64 random_;
  std::vector<Sample> samples_;
  Job job_;
  int jobs_ = 0;
  double load_[3] = {};
};

/// Gives `take` the samples of these nodes in a period, a tick after another.
void model_site(int nodes, Nanos since, Nanos until, const std::function<void(const Sample&)>& take,
                const std::function<void(Nanos reached)>& after_each_hour = {});

}  // namespace tessera::test
