// What a node pays for the five basic samplers, beside the floor program, in interleaved runs.
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <functional>
#include <map>

#include "core/supervisor/sockets.hpp"
#include "tests/bench/bench.hpp"
#include "tests/e2e/site/daemon.hpp"
#include "tests/e2e/site/network.hpp"

namespace tessera::test {
namespace {

enum Figure { cpu_us, wake_ups, wire_bytes, pss_mib, alone_mib, figure_count };
using Figures = std::array<double, figure_count>;

Figures measure(const std::function<Usage()>& usage, const Proxy& wire, Nanos interval,
                int seconds) {
  // From halfway between two sends, once the definitions have gone by.
  std::this_thread::sleep_for(2550ms - wall_now() % 1s);
  const Nanos start = steady_now();
  const Usage before = usage();
  const uint64_t bytes_before = wire.bytes();
  std::this_thread::sleep_for(start + seconds * 1s - steady_now());
  const Usage after = usage();

  const double rounds = seconds / to_seconds(interval);
  const auto each = [&](auto amount) { return static_cast<double>(amount) / rounds; };
  const auto mib = [](uint64_t bytes) { return static_cast<double>(bytes) / (1 << 20); };
  return {each((after.cpu - before.cpu) / 1us), each(after.wake_ups - before.wake_ups),
          each(wire.bytes() - bytes_before), mib(after.pss), mib(after.memory_alone)};
}

Endpoint endpoint_of(const std::string& address) {
  const size_t colon = address.find(':');
  return {address.substr(0, colon), static_cast<uint16_t>(std::stoi(address.substr(colon + 1)))};
}

Figures measure_floor(Nanos interval, int seconds) {
  const std::string sink = free_address();
  const std::vector<Fd> never_read = listen_on({endpoint_of(sink)});
  const Proxy wire(sink);
  const Endpoint near = endpoint_of(wire.address());
  const Process floor({build_path("tests/bin/floor"), near.host, std::to_string(near.port),
                       std::to_string(interval.count()),
                       std::to_string((seconds + 10) * 1s / interval)});
  return measure([&] { return usage_of({floor.pid()}); }, wire, interval, seconds);
}

Figures measure_tessera(bool tls, Nanos interval, int seconds) {
  const Scratch site;
  // A node keeps its journal in tmpfs.
  const std::string memory = "/dev/shm/tessera-bench." + std::to_string(getpid());
  Daemon collector(site, "collector");
  Daemon node(site, "node");
  for (Daemon* daemon : {&collector, &node}) {
    daemon->show_log = false;
    if (!tls) daemon->config["security"] = parse_json(R"({"insecure": true})");
  }
  const Proxy wire(collector.listen().store("csv").start().address());
  for (const char* plugin : {"meminfo", "vmstat", "loadavg", "cpustat", "netdev"}) {
    node.sampler(plugin,
                 fmt::format(R"("plugin": "{}", "interval": "{}ns")", plugin, interval.count()));
  }
  node.forward({wire.address()}).config["forward"]["every"] = "1s";
  node.config["state_dir"] = memory;
  node.start();
  const Figures figures = measure([&] { return usage_of(node); }, wire, interval, seconds);
  node.stop();
  std::filesystem::remove_all(memory);
  if (collector.latest_seq("vmstat") < static_cast<uint64_t>(seconds * 1s / interval)) {
    fail("the samples did not arrive: {}", node.log());
  }
  return figures;
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

}  // namespace

int bench_node(int seconds, int runs) {
  const char* const subjects[] = {"floor", "tessera", "tessera, TLS"};
  fmt::print(
      "Five basic samplers, sent once a second. Medians of {} interleaved runs of {} s, for\n"
      "each round and all processes. 'alone' is memory if no page were shared with others.\n\n"
      "{:6}{:14}{:>8}{:>9}{:>10}{:>12}{:>9}{:>11}\n",
      runs, seconds, "rate", "", "CPU us", "x floor", "wake-ups", "wire bytes", "PSS MiB",
      "alone MiB");
  for (const Nanos interval : {1000ms, 100ms}) {
    std::array<std::vector<double>, figure_count> results[3];
    std::vector<double> ratios[3];
    for (int run = 0; run < runs; ++run) {
      for (int subject = 0; subject < 3; ++subject) {
        const Figures figures = subject == 0 ? measure_floor(interval, seconds)
                                             : measure_tessera(subject == 2, interval, seconds);
        for (int figure = 0; figure < figure_count; ++figure)
          results[subject][figure].push_back(figures[figure]);
        ratios[subject].push_back(figures[cpu_us] / results[0][cpu_us].back());
      }
    }
    for (int subject = 0; subject < 3; ++subject) {
      const auto& of = results[subject];
      fmt::print("{:2} Hz {:14}{:8.0f}{:9.2f}{:10.2f}{:12.0f}{:9.1f}{:11.1f}\n", 1s / interval,
                 subjects[subject], median(of[cpu_us]), median(ratios[subject]),
                 median(of[wake_ups]), median(of[wire_bytes]), median(of[pss_mib]),
                 median(of[alone_mib]));
    }
    fflush(stdout);
  }
  return 0;
}

}  // namespace tessera::test
