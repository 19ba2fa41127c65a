#pragma once

#include "tests/sim/perf/machine.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/program.hpp"
#include "tests/support/sampler_rig.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {

constexpr uint64_t giga = 1'000'000'000;

/// A shipped sampler on a simulated machine, whose CPUs run 2 cycles and 3 instructions a
/// nanosecond. It checks at its end that the sampler has left no event open or mapped.
struct SimulatedNode {
  Scratch root;
  perf_sim::Machine machine{root.path(), 3};
  std::optional<SamplerRig> rig;

  SimulatedNode() = default;
  SimulatedNode(const SimulatedNode&) = delete;
  SimulatedNode& operator=(const SimulatedNode&) = delete;
  ~SimulatedNode() {
    rig.reset();
    CHECK(machine.events.empty());
  }

  void start(const std::string& plugin, const Words& options = {}) {
    rig.reset();
    rig.emplace(plugin, root.path(), options);
  }

  Reading after(Nanos time) {
    machine.run(time);
    return rig->sample();
  }

  /// What it throws must be an `Error`.
  template <class Error>
  std::string refusal(const std::string& plugin, const Words& options = {}) {
    try {
      start(plugin, options);
    } catch (const Error& error) {
      return error.what();
    }
    return "nothing was thrown";
  }

  /// Checks that samples allocate and open nothing, while `work` goes on between them.
  void check_steady(const std::function<void()>& work = [] {}) {
    for (int round = 0; round < 10; ++round) {
      work();
      machine.run(1s);
      const CallCounts before = call_counts();
      rig->instance().sample();
      const CallCounts later = call_counts();
      if (round < 2) continue;
      CHECK(later.allocations == before.allocations);
      CHECK(later.opens == before.opens);
    }
  }

  /// Writes files of a PMU's folder in sysfs.
  void add_pmu(const std::string& name, const std::map<std::string, std::string>& files) const {
    for (const auto& [file, content] : files) {
      root.write("sys/bus/event_source/devices/" + name + "/" + file, content + "\n");
    }
  }
};

}  // namespace tessera::test
