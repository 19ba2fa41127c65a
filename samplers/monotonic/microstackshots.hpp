#pragma once

#include <map>
#include <optional>

#include <tessera/sampler.hpp>

#include "samplers/common/perf/node_totals.hpp"
#include "samplers/common/perf/ring.hpp"
#include "samplers/monotonic/command_tally.hpp"

namespace tessera::samplers {

/// A sample every so many cycles on each CPU, published as counts by mode and by command.
///
/// It has an event of its own: a throttled event stops counting, which would spoil the totals.
class Microstackshots {
 public:
  static std::vector<Option> options();
  static Schema cpu_schema();
  static Schema command_schema();

  Microstackshots(Context context, const CpuListFile& online);

  void sample();
  void pause();
  void resume();

 private:
  struct Cpu {
    std::optional<perf::Ring> ring;
    uint64_t opening = 0;   ///< Which of the CPU's events the ring belongs to.
    bool unmapped = false;  ///< It lacked a ring in this interval.
    uint64_t user = 0;
    uint64_t kernel = 0;
    uint64_t guest = 0;
    uint64_t other = 0;
    uint64_t lost = 0;
    uint64_t throttles = 0;
  };

  void map_ring(const perf::CpuTotals& event, Cpu& cpu);
  void follow_events();
  void drain(Cpu& cpu);
  void take(perf::Record record, Cpu& cpu);
  void count_sample(uint16_t mode, uint32_t pid, Cpu& cpu);
  /// Returns whether any CPU was sampled in the interval.
  bool publish_cpus();
  void publish_commands(bool sampled);

  Context context_;
  uint64_t period_;
  size_t ring_bytes_;
  perf::NodeTotals events_;
  std::map<int, Cpu> cpus_;
  CommandTally commands_;
  bool missed_records_ = false;
  Set cpu_set_;
  Set command_set_;
};

}  // namespace tessera::samplers
