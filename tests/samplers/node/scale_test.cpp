// A benchmark, run only on request: test_node_samplers '[benchmark]'.
#include <cstdio>

#include "tests/samplers/node/node_support.hpp"

namespace tessera::test {
namespace {

/// A node with the same 100 interrupt lines at any size, so that its files grow as its CPUs do.
void write_node(const Scratch& root, int cpus) {
  std::string stat = "cpu 1 2 3 4 5 6 7 8 9 10\n";
  std::string interrupts;
  std::string counts;
  for (int cpu = 0; cpu < cpus; ++cpu) {
    stat += "cpu" + std::to_string(cpu) + " 9876543 210 876543 98765432 1098 0 7654 0 0 0\n";
    interrupts += " CPU" + std::to_string(cpu);
    counts += cpu % 4 == 0 ? "   12345678" : "          0";
  }
  for (int line = 0; line < 100; ++line) {
    interrupts += "\n" + std::to_string(line) + ":" + counts + "  PCI-MSI 1-edge nvme0";
  }
  root.write("proc/stat", stat);
  root.write("proc/interrupts", interrupts);
}

Nanos cost_of_sample(SamplerRig& rig) {
  const Nanos start = read_clock(CLOCK_THREAD_CPUTIME_ID);
  rig.instance().sample();
  return read_clock(CLOCK_THREAD_CPUTIME_ID) - start;
}

TEST_CASE("CPU time per sample, from 48 to 480 CPUs", "[.benchmark]") {
  const Scratch small_root;
  const Scratch large_root;
  write_node(small_root, 48);
  write_node(large_root, 480);
  const auto compare = [&](const char* title, const std::string& plugin, const Words& options) {
    SamplerRig small(plugin, small_root.path(), options);
    SamplerRig large(plugin, large_root.path(), options);
    Nanos least_small = Nanos::max();
    Nanos least_large = Nanos::max();
    // In turns, so that both meet the same load.
    for (int round = 0; round < 101; ++round) {
      least_small = std::min(least_small, cost_of_sample(small));
      least_large = std::min(least_large, cost_of_sample(large));
    }
    const double ratio = to_seconds(least_large) / to_seconds(least_small);
    std::printf("%s: %.0f us for 48 CPUs, %.0f us for 480: %.1f times\n", title,
                to_seconds(least_small) * 1e6, to_seconds(least_large) * 1e6, ratio);
    // Ten times the input, with room for the caches that it outgrows.
    CHECK(ratio < 12);
  };
  compare("cpustat", "cpustat", {});
  compare("interrupts", "interrupts", {});
  compare("interrupts with per_cpu", "interrupts", {"per_cpu=true"});
}

}  // namespace
}  // namespace tessera::test
