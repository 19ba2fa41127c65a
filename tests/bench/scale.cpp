// One collector with the csv store, under thousands of simulated nodes with a connection each.
#include <sys/socket.h>

#include <fstream>
#include <random>

#include "core/base/files.hpp"
#include "core/codec/encoder.hpp"
#include "tests/bench/bench.hpp"
#include "tests/e2e/site/daemon.hpp"
#include "tests/e2e/site/network.hpp"
#include "tests/support/sampler_rig.hpp"

namespace tessera::test {
namespace {

constexpr int warm_up_seconds = 5;

/// This machine's five basic sets, but with eight CPUs.
std::vector<Sample> model_samples(const Scratch& site) {
  std::string stat = "cpu  96005 2578 53845 3617879 60648 27891 25853 0 0 0\n";
  for (int cpu = 0; cpu < 8; ++cpu)
    stat += fmt::format("cpu{} 10600 331 5802 352894 4235 3243 960 0 0 0\n", cpu);
  const std::string real = slurp("/proc/stat");
  site.write("model/proc/stat", stat + real.substr(real.find("intr")));
  std::vector<Sample> samples;
  for (const std::string plugin : {"meminfo", "vmstat", "loadavg", "cpustat", "netdev"}) {
    samples.push_back(
        SamplerRig(plugin, plugin == "cpustat" ? site / "model" : "/").sample().sample);
  }
  return samples;
}

class SimulatedNode {
 public:
  SimulatedNode(const std::string& address, int number, std::vector<Sample> samples)
      : samples_(std::move(samples)) {
    const std::string name = fmt::format("nid{:05}", number);
    socket_ = greet(address, name);
    for (Sample& sample : samples_) {
      SetInfo set = *sample.set;
      set.producer.name = name;
      sample.set = make_set(std::move(set));
      sample.seq = 0;
    }
  }

  /// A quarter of the values change in each round.
  void send_round(std::minstd_rand& random) {
    std::string payload;
    for (Sample& sample : samples_) {
      for (size_t cell = 0; cell < sample.set->cell_count(); cell += 4)
        sample.words[cell] += random() % 5000;
      ++sample.seq;
      sample.time = wall_now();
      encoder_.add(sample, payload);
    }
    if (!send_all(socket_, frame(transport::FrameType::data, payload))) fail("a node was cut off");
    char acks[256];
    if (samples_[0].seq % 10 == 0) recv(socket_.get(), acks, sizeof acks, MSG_DONTWAIT);
  }

 private:
  std::vector<Sample> samples_;
  Fd socket_;
  codec::Encoder encoder_;
};

/// Counts the samples in the CSV files, and requires each node's to be in order without a gap.
uint64_t count_stored(const std::string& folder, int nodes) {
  uint64_t samples = 0;
  std::map<std::string, std::vector<std::pair<uint64_t, std::string>>> last_by_schema;
  for (const std::string& name : list_directory(folder)) {
    if (name.starts_with('.') || name.starts_with("tessera_")) continue;
    auto& last = last_by_schema.try_emplace(name.substr(0, name.find('.')), nodes).first->second;
    std::ifstream file(folder + "/" + name);
    std::string line;
    std::getline(file, line);
    const bool has_rows = line.find("row_label") != std::string::npos;
    while (std::getline(file, line)) {
      size_t field_at[9] = {};
      for (size_t i = 1; i < std::size(field_at); ++i)
        field_at[i] = line.find(',', field_at[i - 1]) + 1;
      const std::string label =
          has_rows ? line.substr(field_at[8], line.find(',', field_at[8]) - field_at[8]) : "";
      auto& [seq, first_label] = last.at(strtoul(line.c_str() + 3, nullptr, 10));
      if (seq == 0) first_label = label;
      if (label != first_label) continue;
      if (strtoull(line.c_str() + field_at[3], nullptr, 10) != ++seq)
        fail("out of order: {}", line);
      ++samples;
    }
  }
  return samples;
}

bool run_scale(int seconds, int count) {
  const Scratch site;
  Daemon collector(site, "collector");
  collector.show_log = false;
  collector.config["security"] = parse_json(R"({"insecure": true})");
  collector.listen().store("csv").start();
  const std::vector<Sample> model = model_samples(site);
  std::vector<SimulatedNode> nodes;
  nodes.reserve(count);
  for (int number = 0; number < count; ++number)
    nodes.emplace_back(collector.address(), number, model);

  // Aligned to the wall clock as they are, real nodes too all send at once.
  std::minstd_rand random(1);
  Usage before;
  Nanos start{};
  Nanos due = steady_now();
  for (int round = 0; round < warm_up_seconds + seconds; ++round) {
    if (round == warm_up_seconds) {
      before = usage_of(collector);
      due = start = steady_now();
    }
    for (SimulatedNode& node : nodes) node.send_round(random);
    std::this_thread::sleep_for((due += 1s) - steady_now());
  }
  const Nanos sent_at = steady_now();
  const uint64_t sent = model.size() * count * (warm_up_seconds + seconds);
  const auto arrived = [&] {
    return collector.latest_seq(fmt::format("nid{:05}/netdev", count - 1)) ==
           static_cast<uint64_t>(warm_up_seconds) + seconds;
  };
  const Usage after = usage_of(collector);
  eventually(arrived, 120s);
  eventually([&] { return collector.health("sinks", "csv")["lag"] == 0; }, 120s);
  const Nanos drained_at = steady_now();
  collector.stop();

  const uint64_t missing = sent - count_stored(collector.csv_folder(), count);
  const double sets = static_cast<double>(model.size()) * count;
  const double cpu = to_seconds(after.cpu - before.cpu);
  fmt::print("{:6}{:11.0f}{:9}{:13.0f}{:11.1f}{:9.0f}{:11.1f}{:13.1f}\n", count,
             sets * seconds / to_seconds(sent_at - start), missing,
             100 * cpu / to_seconds(sent_at - start), 1e6 * cpu / (sets * seconds),
             static_cast<double>(after.pss) / (1 << 20),
             static_cast<double>(after.pss) / 1024 / sets, to_seconds(drained_at - sent_at));
  fflush(stdout);
  return missing == 0;
}

}  // namespace

int bench_scale(int seconds, int nodes) {
  fmt::print(
      "One collector, journal and csv store. Each node has a connection, without TLS, and sends\n"
      "five sets once a second for {} s.\n\n{:>6}{:>11}{:>9}{:>13}{:>11}{:>9}{:>11}{:>13}\n",
      seconds, "nodes", "samples/s", "missing", "% of a core", "us/sample", "PSS MiB", "KiB/set",
      "drained in s");
  const bool small_whole = run_scale(seconds, std::max(1, nodes / 10));
  return run_scale(seconds, nodes) && small_whole ? 0 : 1;
}

}  // namespace tessera::test
