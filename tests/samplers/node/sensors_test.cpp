// rapl and hwmon: counters that wrap, and sensors that move or fail.
#include <sys/stat.h>

#include "tests/samplers/node/clock_shift.hpp"
#include "tests/samplers/node/node_support.hpp"

namespace tessera::test {
namespace {

constexpr uint64_t joule = 1'000'000;

/// A package with a range of 1,000 kJ, which 1,000 W fill in 1,000 s.
struct Package {
  static constexpr uint64_t range = 1'000'000 * joule;

  explicit Package(const Words& options = {}) : rig("rapl", root.path(), options) {
    write_files(root, zone,
                {{"name", "package-0"}, {"max_energy_range_uj", std::to_string(range)}});
  }

  /// The total after the counter has gone to `raw`.
  Value after(int seconds, uint64_t raw) {
    pass_awake(seconds);
    write_files(root, zone, {{"energy_uj", std::to_string(raw)}});
    const Reading reading = rig.sample();
    gaps = reading("package-0", "gaps");
    return reading("package-0", "energy");
  }

  const std::string zone = "sys/class/powercap/intel-rapl:0";
  Scratch root;
  SamplerRig rig;
  Value gaps;
};

TEST_CASE("rapl keeps its total across wraps, a failed read and a rescan") {
  Package package;
  constexpr uint64_t range = Package::range;
  CHECK(package.after(0, range - 100 * joule) == range - 100 * joule);
  CHECK(package.after(1, 50 * joule) == range + 50 * joule);
  CHECK(package.after(900, 800'000 * joule) == range + 800'000 * joule);

  package.root.write(package.zone + "/energy_uj", "\n");
  CHECK(package.rig.sample()("package-0", "energy") == absent);
  write_files(package.root, "sys/class/powercap/intel-rapl:0:0",
              {{"name", "dram"},
               {"max_energy_range_uj", std::to_string(range / 2)},
               {"energy_uj", std::to_string(range / 2 - 1)}});
  CHECK(package.after(300, 7) == 2 * range + 7);
  CHECK(package.gaps == 0);

  package.root.write("sys/class/powercap/intel-rapl:0:0/energy_uj", "4\n");
  CHECK(package.rig.sample()("package-0/dram", "energy") == range / 2 + 4);
}

TEST_CASE("rapl takes no reset, long gap or suspend for a wrap") {
  const CapturedLog log;
  Package package;
  constexpr uint64_t start = Package::range - 500'000 * joule;
  REQUIRE(package.after(0, start) == start);
  std::string cause;
  SECTION("a reset") {
    CHECK(package.after(1, 10) == absent);
    cause = "was reset";
  }
  SECTION("a long gap, after which the counter is lower") {
    CHECK(package.after(1001, 10) == absent);
    cause = "shorten the interval";
  }
  SECTION("a long gap, after which it is higher") {
    CHECK(package.after(1001, start + 10) == absent);
    CHECK(package.after(600, 10) == start + 500'000 * joule);
    CHECK(package.gaps == 1);
    return;
  }
  SECTION("a suspend, even where a wrap would be plausible") {
    pass_asleep(30);
    CHECK(package.after(600, 10) == absent);
    cause = "suspended";
  }
  CHECK(package.after(1, 25) == start + 15);
  CHECK(package.gaps == 1);
  CHECK_THAT(log.text(), has_text(cause));
}

TEST_CASE("rapl heeds max_power, and assumes no wrap without a range") {
  Package slow({"max_power=100"});
  slow.after(0, 5);
  CHECK(slow.after(5000, 9) == 9);

  Package unknown;
  unknown.root.remove(unknown.zone + "/max_energy_range_uj");
  CHECK(unknown.after(0, Package::range - 1) == Package::range - 1);
  CHECK(unknown.after(1, 1) == absent);
  CHECK(unknown.after(1, 3) == Package::range + 1);
}

TEST_CASE("rapl says in one message that only root may read it") {
  const CapturedLog log;
  Package package;
  package.root.write(package.zone + "/energy_uj", "5\n");
  const WithoutPrivilege ordinary;
  REQUIRE(chmod((package.root / (package.zone + "/energy_uj")).c_str(), 0) == 0);
  CHECK_THROWS_AS(package.rig.sample(), Unavailable);
  CHECK_THROWS_WITH(package.rig.sample(), has_text("only to root"));
  CHECK(log.text().empty());
}

TEST_CASE("hwmon's names are unique, and outlast a new order of probing") {
  const auto [first, second] =
      GENERATE(table<std::string, std::string>({{"hwmon0", "hwmon1"}, {"hwmon1", "hwmon0"}}));
  const Scratch root;
  write_files(root, "sys/class/hwmon",
              {{first + "/name", "coretemp"},
               {first + "/temp1_input", "41000"},
               {first + "/temp1_label", "Core 0"},
               {second + "/name", "coretemp"},
               {second + "/temp1_input", "-2000"},
               {second + "/temp1_label", "Core 0"},
               {"hwmon8/name", "twin"},
               {"hwmon8/temp1_input", "8"},
               {"hwmon9/name", "twin"},
               {"hwmon9/temp1_input", "9"}});
  root.link("sys/class/hwmon/" + first + "/device", "../../../coretemp.0");
  root.link("sys/class/hwmon/" + second + "/device", "../../../coretemp.1");
  root.link("sys/class/hwmon/hwmon8/device", "../../../phy0");
  root.link("sys/class/hwmon/hwmon9/device", "../../../phy0");
  const Reading reading = SamplerRig("hwmon", root.path()).sample();
  CHECK(reading("coretemp@coretemp.0/temp1", "temperature") == 41000);
  CHECK(reading("coretemp@coretemp.1/temp1", "temperature") == -2000);
  CHECK(reading("coretemp@coretemp.1/temp1", "label") == "Core 0");
  CHECK(reading("twin@hwmon8/temp1", "temperature") == 8);
  CHECK(reading("twin@hwmon9/temp1", "temperature") == 9);
}

TEST_CASE("hwmon says whether an AMD GPU's power includes the CPU cores, where that is known") {
  const Scratch root;
  const auto add_chip = [&](const std::string& id, const char* name, const char* pci_device) {
    write_files(root, "sys/class/hwmon/" + id,
                {{"name", name}, {"power1_input", "400000000"}, {"temp1_input", "45000"}});
    root.write("sys/devices/" + id + "/device", pci_device);
    root.link("sys/class/hwmon/" + id + "/device", "../../../devices/" + id);
  };
  add_chip("mi300a", "amdgpu", "0x74a0\n");
  add_chip("mi300x", "amdgpu", "0x74a1\n");
  add_chip("ryzen", "amdgpu", "0x164e\n");
  root.write("sys/class/hwmon/ryzen/in1_input", "1000\n");
  add_chip("unknown", "amdgpu", "");
  add_chip("other", "board", "0x74a0\n");
  const Reading reading = SamplerRig("hwmon", root.path()).sample();
  CHECK(reading("amdgpu@mi300a/power1", "power") == 400'000'000);
  CHECK(reading("amdgpu@mi300a/power1", "includes_cpu") == 1);
  CHECK(reading("amdgpu@mi300x/power1", "includes_cpu") == 0);
  for (const char* row : {"amdgpu@mi300a/temp1", "amdgpu@ryzen/power1", "amdgpu@unknown/power1",
                          "board@other/power1"}) {
    CHECK(reading(row, "includes_cpu") == absent);
  }
}

TEST_CASE("hwmon gives each kind of sensor its own metric, and trusts no failed sensor") {
  const Scratch root;
  write_files(root, "sys/class/hwmon/hwmon0/device",
              {{"name", "board"},
               {"in0_input", "-12000"},
               {"curr1_input", "2"},
               {"power1_average", "3"},
               {"power1_average_interval", "1000"},
               {"energy1_input", "4"},
               {"humidity1_input", "5"},
               {"freq1_input", "6"},
               {"fan1_input", "0"},
               {"fan1_fault", "1"},
               {"temp1_input", "127000"},
               {"temp1_fault", "1"},
               {"temp1_max", "90000"},
               {"temp2_input", "1"}});
  const Reading reading = SamplerRig("hwmon", root.path(), {"exclude=*/temp2"}).sample();
  CHECK(reading.labels().size() == 8);
  CHECK(reading("board/in0", "voltage") == -12000);
  CHECK(reading("board/in0", "temperature") == absent);
  CHECK(reading("board/curr1", "current") == 2);
  CHECK(reading("board/power1_average", "power") == 3);
  CHECK(reading("board/energy1", "energy") == 4);
  CHECK(reading("board/humidity1", "humidity") == 5);
  CHECK(reading("board/freq1", "frequency") == 6);
  CHECK(reading("board/fan1", "fan_speed") == 0);
  CHECK(reading("board/temp1", "temperature") == absent);
  CHECK(reading("board/temp1", "fault") == 1);
}

}  // namespace
}  // namespace tessera::test
