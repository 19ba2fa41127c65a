#include <sys/timerfd.h>

#include "tests/sim/nvml/control.h"
#include "tests/support/captured_log.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/program.hpp"
#include "tests/support/sampler_rig.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {
namespace {

constexpr uint64_t gib = 1 << 30;

// Values of nvmlReturn_t.
constexpr int not_supported = 3;
constexpr int no_permission = 4;
constexpr int driver_not_loaded = 9;
constexpr int timeout = 10;
constexpr int gpu_is_lost = 15;
constexpr int version_mismatch = 18;

std::string library_option(const std::string& name) {
  return "library=" + build_path("tests/lib/lib" + name + ".so");
}

/// The test links the stand-in library, so it and the sampler share one `sim_nvml`.
struct ThreeGpus {
  ThreeGpus() { sim_nvml = {.count = 3}; }
  SamplerRig open() const { return {"nvml", root.path(), {library_option("sim_nvml")}}; }

  Scratch root;  ///< It has no jobs, whatever this machine has.
};

/// The row's metrics that have a value.
Words present_in(const Reading& reading, const std::string& row) {
  Words names;
  for (const Metric& metric : reading.schema().row_metrics) {
    if (reading(row, metric.name) != absent) names.push_back(metric.name);
  }
  return names;
}

const Words identity = {"name", "uuid", "pci_address", "reachable"};

TEST_CASE_METHOD(ThreeGpus, "each GPU gives every metric, in the stated unit") {
  sim_nvml.gpus[1].throttle_reasons = 0x4d;
  SamplerRig rig = open();
  const Reading reading = rig.sample();
  const std::map<std::string, Value> expected = {
      {"name", "Stand-in accelerator, model 1"},
      {"uuid", "GPU-00000000-0000-0000-0000-000000000001"},
      {"pci_address", "0001:3b:02.0"},
      {"reachable", 1},
      {"gpu_utilization", 91},
      {"memory_utilization", 31},
      {"memory_total", 80 * gib + 1},
      {"memory_free", 50 * gib + 1},
      {"memory_used", 29 * gib + 1},
      {"memory_reserved", gib + 1},
      {"graphics_clock", 1401},
      {"sm_clock", 1701},
      {"memory_clock", 5001},
      {"video_clock", 1201},
      {"performance_state", 3},
      {"power", 250'001'000},
      {"power_limit", 700'001'000},
      {"energy", 9'000'000'000'001'000},
      {"temperature", 61'000},
      {"ecc_corrected", 101},
      {"ecc_uncorrected", 111},
      {"ecc_corrected_lifetime", 201},
      {"ecc_uncorrected_lifetime", 211},
      {"throttle_reasons", 0x4d},
      {"throttle_sw_power_cap", 1},
      {"throttle_sw_thermal", 0},
      {"throttle_hw_slowdown", 1},
      {"throttle_hw_thermal", 1},
      {"throttle_hw_power_brake", 0}};
  CHECK(reading.schema().row_metrics.size() == expected.size());
  for (const Metric& metric : reading.schema().row_metrics) {
    CAPTURE(metric.name);
    CHECK(reading("gpu1", metric.name) == expected.at(metric.name));
  }
  CHECK(reading.labels() == Words{"gpu0", "gpu1", "gpu2"});
  CHECK(reading("gpu2", "gpu_utilization") == 92);
}

TEST_CASE_METHOD(ThreeGpus, "utilisation is the mean since the last round") {
  const CapturedLog log;
  sim_nvml_gpu* gpu = &sim_nvml.gpus[0];
  gpu->clock_us = 7'200'000'000;
  SamplerRig rig = open();
  const auto next = [&] { return rig.sample()("gpu0", "gpu_utilization"); };
  const auto after_burst = [&](unsigned busy_periods) {
    sim_nvml_work(gpu, busy_periods, 100);
    sim_nvml_work(gpu, 50 - busy_periods, 0);
    return next();
  };
  CHECK(after_burst(40) == 0);  // the first round has only the latest period
  CHECK(after_burst(15) == 30);
  CHECK(after_burst(1) == 2);
  CHECK(after_burst(0) == 0);

  SECTION("no period has ended") {
    sim_nvml_work(gpu, 1, 20);
    sim_nvml_work(gpu, 2, 60);
    CHECK(next() == 47);
    CHECK(next() == 60);
  }
  SECTION("the driver has dropped the oldest") {
    sim_nvml_work(gpu, 299, 80);
    sim_nvml_work(gpu, 1, 9);
    CHECK(next() == 79);
  }
  SECTION("the clock is set back") {
    gpu->clock_us -= 3'600'000'000;
    CHECK(after_burst(50) == 100);
  }
  SECTION("a period that cannot be") {
    sim_nvml_work(gpu, 1, UINT32_MAX);
    CHECK(next() == absent);
  }
  CHECK(after_burst(15) == 30);
  CHECK(rig.steady_cost().allocations == 0);
  CHECK(log.lines() == 0);  // the other GPUs have no periods
}

TEST_CASE_METHOD(ThreeGpus, "utilisation covers an interval longer than the driver's memory") {
  sim_nvml_gpu* gpu = &sim_nvml.gpus[0];
  sim_nvml_work(gpu, 1, 0);
  SamplerRig rig("nvml", root.path(), {library_option("sim_nvml")}, 60s);
  rig.sample();
  sim_nvml_work(gpu, 60, 100);
  REQUIRE(rig.wake());
  sim_nvml_work(gpu, 60, 100);
  rig.instance().wake();
  const bool fails_once = GENERATE(false, true);
  if (fails_once) {
    gpu->result = timeout;
    rig.instance().wake();
    gpu->result = 0;
  }
  sim_nvml_work(gpu, 40, 0);
  rig.instance().wake();
  sim_nvml_work(gpu, 40, 0);
  CHECK(rig.sample()("gpu0", "gpu_utilization") == 60);

  sim_nvml_work(gpu, 50, 100);
  rig.instance().wake();
  gpu->result = gpu_is_lost;
  CHECK(present_in(rig.sample(), "gpu0") == identity);
}

TEST_CASE_METHOD(ThreeGpus, "the driver's periods are collected at least every 10 s") {
  const Nanos interval = GENERATE(as<Nanos>(), 10s, 11s, 60s, 1h);
  SamplerRig rig("nvml", root.path(), {library_option("sim_nvml")}, interval);
  const auto time_to_reading = [&] {
    itimerspec left{};
    REQUIRE(timerfd_gettime(rig.instance().descriptor(), &left) == 0);
    return std::chrono::seconds(left.it_value.tv_sec) + Nanos(left.it_value.tv_nsec);
  };
  rig.sample();
  CHECK(time_to_reading() == 0s);  // it has none

  sim_nvml_work(&sim_nvml.gpus[0], 1, 0);
  Nanos longest{};
  for (int round = 0; round < 200; ++round) {
    rig.sample();
    rig.instance().wake();  // at the earliest, and the next can be at the latest
    longest = std::max(longest, time_to_reading());
  }
  CHECK(longest <= 10s);
  CHECK((longest > 0s) == (interval > 10s));
}

TEST_CASE_METHOD(ThreeGpus, "each throttle reason has its own bit") {
  SamplerRig rig = open();
  const std::map<std::string, unsigned> bits = {{"sw_power_cap", 0x4},
                                                {"hw_slowdown", 0x8},
                                                {"sw_thermal", 0x20},
                                                {"hw_thermal", 0x40},
                                                {"hw_power_brake", 0x80}};
  for (const auto& [reason, bit] : bits) {
    sim_nvml.gpus[0].throttle_reasons = bit;
    sim_nvml.gpus[1].throttle_reasons = 0x1ff & ~bit;
    const Reading reading = rig.sample();
    CHECK(reading("gpu0", "throttle_" + reason) == 1);
    CHECK(reading("gpu1", "throttle_" + reason) == 0);
  }
}

TEST_CASE_METHOD(ThreeGpus, "values that are unsupported, fail or are not available are absent") {
  sim_nvml.gpus[0].ecc_result = not_supported;
  sim_nvml.gpus[1].ecc_result = timeout;
  sim_nvml.gpus[2].gives_all_ones = 1;
  SamplerRig rig = open();
  const Reading reading = rig.sample();
  for (const char* gpu : {"gpu0", "gpu1"}) {
    CHECK(reading(gpu, "ecc_corrected") == absent);
    CHECK(present_in(reading, gpu).size() == reading.schema().row_metrics.size() - 4);
  }
  CHECK(present_in(reading, "gpu2") == identity);

  sim_nvml.gpus[1].ecc_result = 0;
  CHECK(rig.sample()("gpu1", "ecc_corrected") == 101);
}

TEST_CASE_METHOD(ThreeGpus, "values that no GPU can have are absent") {
  sim_nvml.gpus[0].excess = 451;
  sim_nvml.gpus[1].excess = -(30LL << 30) + 1'000'000;  // a subtraction that went below 0
  sim_nvml.gpus[2].excess = -700'002;
  const Reading reading = open().sample();
  CHECK(reading("gpu0", "temperature") == absent);
  CHECK(reading("gpu0", "sm_clock") == 2151);
  for (const char* metric : {"memory_used", "sm_clock", "power", "power_limit", "temperature"}) {
    CAPTURE(metric);
    CHECK(reading("gpu1", metric) == absent);
  }
  CHECK(reading("gpu1", "memory_total") == 80 * gib + 1);
  CHECK(reading("gpu2", "power_limit") == absent);
  CHECK(reading("gpu2", "temperature") == absent);
}

TEST_CASE_METHOD(ThreeGpus, "a lost GPU keeps its names, stops no other, and may come back") {
  SamplerRig rig = open();
  rig.sample();
  sim_nvml.gpus[1] = {.result = gpu_is_lost};
  const Reading reading = rig.sample();
  CHECK(present_in(reading, "gpu1") == identity);
  CHECK(reading("gpu1", "reachable") == 0);
  CHECK(sim_nvml.gpus[1].calls == 1);
  CHECK(reading("gpu0", "temperature") == 60'000);
  CHECK(reading("gpu2", "temperature") == 62'000);

  const CallCounts cost = rig.steady_cost();
  CHECK(cost.allocations == 0);
  CHECK(cost.opens == 0);

  sim_nvml.gpus[1].result = 0;
  const Reading later = rig.sample();
  CHECK(later("gpu1", "reachable") == 1);
  CHECK(later("gpu1", "temperature") == 61'000);
}

TEST_CASE_METHOD(ThreeGpus, "a GPU that cannot be opened has a row that says so") {
  sim_nvml.gpus[0].open_result = GENERATE(+gpu_is_lost, +no_permission);
  SamplerRig rig = open();
  const Reading reading = rig.sample();
  CHECK(present_in(reading, "gpu0") == Words{"reachable"});
  CHECK(reading("gpu0", "reachable") == 0);
  CHECK(reading("gpu1", "reachable") == 1);

  sim_nvml.count = 4;
  CHECK(rig.sample()("gpu3", "gpu_utilization") == 93);
}

TEST_CASE_METHOD(ThreeGpus, "without a driver or a GPU nvml is unavailable, and shuts NVML down") {
  SECTION("no library") {
    CHECK_THROWS_AS(SamplerRig("nvml", "/", {library_option("missing")}), Unavailable);
    CHECK_THROWS_WITH(SamplerRig("nvml", "/", {library_option("missing")}),
                      has_text("install NVIDIA's driver"));
  }
  SECTION("no driver") {
    sim_nvml.init_result = GENERATE(+driver_not_loaded, +no_permission, +version_mismatch);
    CHECK_THROWS_AS(open(), Unavailable);
  }
  SECTION("no GPU") {
    sim_nvml.count = 0;
    CHECK_THROWS_AS(open(), Unavailable);
  }
  SECTION("the driver goes") {
    SamplerRig rig = open();
    CHECK(sim_nvml.users == 1);
    sim_nvml.count_result = driver_not_loaded;
    CHECK_THROWS_AS(rig.sample(), Unavailable);
    CHECK_THROWS_WITH(rig.sample(), has_text("Driver Not Loaded; load the nvidia kernel module"));
  }
  CHECK(sim_nvml.users == 0);
}

TEST_CASE("a library that cannot be NVML is a bad option") {
  CHECK_THROWS_AS(SamplerRig("nvml", "/", {"library=libm.so.6"}), BadOption);
  CHECK_THROWS_AS(SamplerRig("nvml", "/", {"library=lib/libnvidia-ml.so.1"}), BadOption);
}

TEST_CASE("an old driver is read through the functions that it has") {
  const Scratch root;
  const Outcome outcome = run_tessera({"sample", "nvml", library_option("sim_nvml_old"), "--root",
                                       root.path(), "--format", "json"});
  CHECK(outcome.err.empty());
  const Json::Value gpu = parse_json(outcome.out)["rows"]["gpu0"];
  CHECK(gpu["temperature"].asInt() == 60'000);
  CHECK(gpu["throttle_reasons"].isIntegral());
  CHECK(gpu["memory_free"].asUInt64() == 50 * gib);
  CHECK(gpu["memory_used"].isNull());
}

TEST_CASE("nvml asks for a process of its own") {
  CHECK(Library(build_path("lib/tessera/nvml.so")).info().flags == TESSERA_ISOLATE);
}

}  // namespace
}  // namespace tessera::test
