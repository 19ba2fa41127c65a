#include "tests/bench/simulated_nodes.hpp"

#include <sys/socket.h>

#include <fstream>

#include "core/base/files.hpp"
#include "tests/support/sampler_rig.hpp"

namespace tessera::test {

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

SimulatedNodes::SimulatedNodes(const std::string& address, int first, int count,
                               const std::vector<Sample>& model)
    : socket_(greet(address, fmt::format("nid{:05}", first))), random_(first + 1) {
  for (int number = first; number < first + count; ++number) {
    for (Sample sample : model) {
      SetInfo set = *sample.set;
      set.producer = {fmt::format("nid{:05}", number), 1};
      sample.set = make_set(std::move(set));
      sample.seq = 0;
      samples_.push_back(std::move(sample));
    }
  }
  // A daemon that makes its peers wait is not dead.
  const timeval patience{120, 0};
  setsockopt(socket_.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
}

void SimulatedNodes::send_round(Nanos time) {
  std::string payload;
  for (Sample& sample : samples_) {
    for (size_t cell = 0; cell < sample.set->cell_count(); cell += 4)
      sample.words[cell] += random_() % 5000;
    ++sample.seq;
    sample.time = time += 1us;
    encoder_.add(sample, payload);
    if (payload.size() < 64 << 10 && &sample != &samples_.back()) continue;
    if (!send_all(socket_, frame(transport::FrameType::data, std::exchange(payload, ""))))
      fail("a node was cut off");
  }
  char acks[256];
  if (samples_[0].seq % 10 == 0) recv(socket_.get(), acks, sizeof acks, MSG_DONTWAIT);
}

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

}  // namespace tessera::test
