// The forms and sizes that /proc/interrupts takes.
#include <random>

#include "tests/samplers/node/node_support.hpp"

namespace tessera::test {
namespace {

TEST_CASE("interrupts takes its columns from the heading, and adds no line to another") {
  const Scratch root;
  root.write("proc/interrupts",
             "      CPU0  CPU2  CPU5\n"
             "EXT:    10    20    30\n"
             " 24:     1     2     3   PCI-MSI 512   edge  mlx5_comp0@pci:0000:3b:00.0\n"
             "CLK:    10    20    30   [EXT] Clock Comparator\n"
             "IPI0:4000000000 4000000000 1 Rescheduling\n"
             "ERR:     7\n\n");
  const auto sets = SamplerRig("interrupts", root.path(), {"per_cpu=true"}).sample_all();
  const Reading& totals = sets.at("interrupts");
  CHECK(totals.labels() == Words{"EXT", "24", "CLK", "IPI0", "ERR"});
  CHECK(totals.schema().metrics.empty());
  CHECK(totals("EXT", "count") == 60);
  CHECK(totals("EXT", "description") == absent);
  CHECK(totals("24", "count") == 6);
  CHECK(totals("24", "description") == "PCI-MSI 512 edge mlx5_comp0@pci:0000:3b:00.0");
  CHECK(totals("IPI0", "count") == 8000000001);
  CHECK(totals("ERR", "count") == 7);

  const Reading& cpus = sets.at("interrupts/cpus");
  CHECK(cpus.schema().row_name == "cpu");
  CHECK(cpus.labels() == Words{"cpu0", "cpu2", "cpu5"});
  CHECK(cpus("cpu5", "irq24") == 3);
  CHECK(cpus("cpu2", "CLK") == 20);
  CHECK_THROWS(cpus("cpu0", "ERR"));

  SamplerRig chosen("interrupts", root.path(), {"include=*mlx5*,ERR,CLK", "exclude=*Clock*"});
  CHECK(chosen.sample().labels() == Words{"24", "ERR"});
}

TEST_CASE("an interrupt total does not jump when a CPU wraps, goes or comes") {
  const Scratch root;
  SamplerRig rig("interrupts", root.path());
  const auto total = [&](const std::string& content) {
    root.write("proc/interrupts", content);
    return rig.sample()("LOC", "count");
  };
  constexpr uint64_t start = 4294967290 + 1000;
  CHECK(total("CPU0 CPU1\nLOC: 4294967290 1000 timer\n") == start);
  CHECK(total("CPU0 CPU1\nLOC: 4 1001 timer\n") == start + 11);
  CHECK(total("CPU0\n9: 1 new\nLOC: 5 timer\n") == start + 12);
  CHECK(total("CPU0 CPU1 CPU2\nLOC: 5 1003 777 timer\n9: 1 0 0 new\n") == start + 14);
  // Hotplug during the read: the line has fewer or more columns than the heading.
  CHECK(total("CPU0 CPU1 CPU2\nLOC: 5 777 timer\n") == absent);
  CHECK(total("CPU0 CPU2\nLOC: 5 1003 777 timer\n") == absent);
  CHECK(total("CPU0 CPU2\nLOC:          0          0          0   timer\n") == absent);
  CHECK(total("CPU0 CPU1 CPU2\nLOC: 5 1003 778 timer\n") == start + 15);
  CHECK(total("CPU0 CPU1 CPU2\nLOC: 1 0 2 timer\n") == 3);  // a reset is no wrap

  root.write("proc/interrupts", "LOC: 1 2\n");
  CHECK_THROWS_WITH(rig.sample(), has_text("no heading of CPUs"));
}

TEST_CASE("interrupts adds up lines that straddle its reads, or are longer than one") {
  const int cpus = GENERATE(3, 128, 8192);
  const int lines = std::min(100'000 / cpus, 2000);
  const Scratch root;
  SamplerRig rig("interrupts", root.path());
  std::mt19937 random(cpus);
  std::vector<uint64_t> counts(static_cast<size_t>(cpus) * lines);
  for (const char* ending : {"\n", ""}) {
    std::string content;
    for (int cpu = 0; cpu < cpus; ++cpu) content += fmt::format(" CPU{:<7}", cpu);
    std::vector<uint64_t> sums(lines);
    for (size_t cell = 0; cell < counts.size(); ++cell) {
      if (cell % cpus == 0) content += fmt::format("\n{:4}:", cell / cpus);
      if (random() % 4 == 0) counts[cell] += random() >> (1 + random() % 31);
      content += fmt::format(" {:10}", counts[cell]);
      sums[cell / cpus] += counts[cell];
    }
    root.write("proc/interrupts", content + ending);
    const Reading reading = rig.sample();
    REQUIRE(reading.labels().size() == sums.size());
    for (int line = 0; line < lines; ++line)
      REQUIRE(reading(std::to_string(line), "count") == sums[line]);
  }
  check_steady(rig);
}

TEST_CASE("interrupts refuses a file that is empty or has no end, and then reads the next") {
  const Scratch root;
  SamplerRig rig("interrupts", root.path());
  root.link("proc/interrupts", "/dev/zero");
  CHECK_THROWS_WITH(rig.sample(), has_text("File too large"));
  root.remove("proc/interrupts");
  root.write("proc/interrupts", "CPU0\nLOC: 5 timer\n");
  CHECK(rig.sample()("LOC", "count") == 5);
  root.write("proc/interrupts", "");
  CHECK_THROWS_WITH(rig.sample(), has_text("no heading of CPUs"));
}

TEST_CASE("interrupts spreads 1,152 CPUs over sets when one cannot hold them") {
  constexpr int cpus = 1152;
  constexpr int lines = 1000;
  std::string content;
  std::string counts;
  for (int cpu = 0; cpu < cpus; ++cpu) {
    content += " CPU" + std::to_string(cpu);
    counts += " " + std::to_string(cpu);
  }
  for (int line = 0; line < lines; ++line) content += "\n" + std::to_string(line) + ":" + counts;
  const Scratch root;
  root.write("proc/interrupts", content);
  SamplerRig rig("interrupts", root.path(), {"per_cpu=true"});
  const auto sets = rig.sample_all();
  REQUIRE(sets.size() == 3);
  CHECK(sets.at("interrupts")("999", "count") == cpus * (cpus - 1) / 2);
  const Reading& first = sets.at("interrupts/cpus");
  const Reading& second = sets.at("interrupts/cpus_2");
  CHECK(first.labels().size() + second.labels().size() == cpus);
  CHECK(first("cpu1047", "irq999") == 1047);
  CHECK(second("cpu1048", "irq0") == 1048);
  CHECK(second("cpu1151", "irq999") == 1151);

  root.write("proc/interrupts", "CPU0 CPU1\n0: 1 2 timer\n");
  CHECK(rig.sample_all().size() == 2);
}

}  // namespace
}  // namespace tessera::test
