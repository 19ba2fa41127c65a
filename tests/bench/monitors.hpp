// The monitors that a node's benchmarks compare. Each reads /proc/meminfo, vmstat, stat, net/dev
// and loadavg at an interval, and delivers them over loopback.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "tests/bench/bench.hpp"

namespace tessera::test {

class Monitor {
 public:
  virtual ~Monitor() = default;

  /// What runs on the node, and not what takes its samples.
  virtual std::vector<pid_t> processes() const = 0;
  /// In both directions.
  virtual uint64_t wire_bytes() const = 0;
  /// Stops it. Returns the times on the samples that were delivered, if it tells them.
  virtual std::vector<Nanos> finish() = 0;
};

struct Subject {
  std::string name;
  std::function<std::unique_ptr<Monitor>(Nanos interval)> start;
};

/// The floor, then Tessera without and with TLS, and then the peers that are installed.
std::vector<Subject> subjects_matching(const std::string& pattern);

/// The times that the floor program has printed.
std::vector<Nanos> floor_times(const std::string& output);

}  // namespace tessera::test
