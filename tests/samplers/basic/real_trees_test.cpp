// Compares the samplers with a plain stream reading of each real machine's files.
#include <algorithm>
#include <sstream>

#include "tests/support/catch.hpp"
#include "tests/support/program.hpp"
#include "tests/support/sampler_rig.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {
namespace {

/// The words of each line, with colons and slashes taken as blanks.
std::vector<Words> words_of(const std::string& path) {
  std::string content = slurp(path);
  std::replace_if(content.begin(), content.end(), [](char c) { return c == ':' || c == '/'; }, ' ');
  std::vector<Words> lines;
  std::istringstream stream(content);
  for (std::string line; std::getline(stream, line);) {
    std::istringstream words(line);
    lines.emplace_back(std::istream_iterator<std::string>(words),
                       std::istream_iterator<std::string>());
  }
  return lines;
}

void check_row(const Reading& reading, const Words& line) {
  const std::vector<Metric>& metrics = reading.schema().row_metrics;
  for (size_t i = 0; i < metrics.size(); ++i) {
    const Value wanted = i + 1 < line.size() ? Value(std::stoull(line[i + 1])) : absent;
    REQUIRE(reading(line[0], metrics[i].name) == wanted);
  }
}

TEST_CASE("meminfo and vmstat read every real tree") {
  if (!shared_path("nodes")) SKIP_TEST(no_shared);
  for (const std::string plugin : {"meminfo", "vmstat"}) {
    for (const std::string& tree : real_trees_with("proc/" + plugin)) {
      CAPTURE(tree, plugin);
      const Reading reading = SamplerRig(plugin, tree).sample();
      const std::vector<Words> lines = words_of(tree + "/proc/" + plugin);
      REQUIRE(reading.schema().metrics.size() == lines.size());
      for (const Words& line : lines) REQUIRE(reading(line[0]) == std::stoull(line[1]));
    }
  }
}

TEST_CASE("loadavg reads every real tree") {
  if (!shared_path("nodes")) SKIP_TEST(no_shared);
  for (const std::string& tree : real_trees_with("proc/loadavg")) {
    CAPTURE(tree);
    const Reading reading = SamplerRig("loadavg", tree).sample();
    const Words line = words_of(tree + "/proc/loadavg").at(0);
    for (size_t i = 0; i < 6; ++i) {
      const Value wanted = i < 3 ? Value(std::stod(line[i])) : Value(std::stoull(line[i]));
      REQUIRE(reading(reading.schema().metrics[i].name) == wanted);
    }
  }
}

TEST_CASE("cpustat reads every real tree") {
  if (!shared_path("nodes")) SKIP_TEST(no_shared);
  for (const std::string& tree : real_trees_with("proc/stat")) {
    CAPTURE(tree);
    const Reading reading = SamplerRig("cpustat", tree).sample();
    Words cpus;
    for (const Words& line : words_of(tree + "/proc/stat")) {
      if (line[0].starts_with("cpu")) {
        cpus.push_back(line[0]);
        check_row(reading, line);
        continue;
      }
      const std::string metric = line[0] == "intr"      ? "hwintr_count"
                                 : line[0] == "softirq" ? "softirq_count"
                                                        : line[0];
      REQUIRE(reading(metric) == std::stoull(line[1]));
    }
    REQUIRE(reading.labels() == cpus);
  }
}

TEST_CASE("netdev reads every real tree") {
  if (!shared_path("nodes")) SKIP_TEST(no_shared);
  for (const std::string& tree : real_trees_with("proc/net/dev")) {
    CAPTURE(tree);
    const Reading reading = SamplerRig("netdev", tree).sample();
    const std::vector<Words> lines = words_of(tree + "/proc/net/dev");
    REQUIRE(reading.labels().size() == lines.size() - 2);
    for (size_t i = 2; i < lines.size(); ++i) check_row(reading, lines[i]);
  }
}

}  // namespace
}  // namespace tessera::test
