// The layer and the shipped samplers on this machine's own kernel.
#include <sched.h>
#include <sys/syscall.h>

#include <filesystem>

#include "samplers/common/cpu_list.hpp"
#include "samplers/common/perf/pmu.hpp"
#include "samplers/common/perf/ring.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/program.hpp"
#include "tests/support/sampler_rig.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {
namespace {

namespace perf = samplers::perf;

constexpr const char* not_permitted = "this user may not open per-CPU perf events";

perf_event_attr cpu_clock() {
  return perf::EventCode{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK}.attr();
}

bool may_count(const perf_event_attr& attr = cpu_clock()) {
  return static_cast<bool>(perf::Event(attr, perf::Target::on_cpu(sched_getcpu())));
}

uint64_t sum(const Reading& reading, const std::string& metric) {
  uint64_t total = 0;
  for (const std::string& row : reading.labels()) total += reading(row, metric).u64();
  return total;
}

void spin(int turns) {
  for (volatile int turn = 0; turn < turns;) turn = turn + 1;
}

TEST_CASE("perfevent counts this kernel's page faults and time") {
  if (!may_count()) SKIP_TEST(not_permitted);
  SamplerRig rig("perfevent", "/");
  const Nanos outer_start = steady_now();
  const Reading first = rig.sample();
  const Nanos inner_start = steady_now();
  const Fd zero(memfd_create("pages", MFD_CLOEXEC));
  REQUIRE(ftruncate(zero.get(), 1) == 0);
  for (int i = 0; i < 5000; ++i) {
    *static_cast<volatile char*>(Mapping(zero.get(), 1, PROT_READ | PROT_WRITE).get()) = 1;
  }
  const Nanos inner = steady_now() - inner_start;
  const Reading second = rig.sample();
  const Nanos outer = steady_now() - outer_start;

  CHECK(sum(second, "page_faults") - sum(first, "page_faults") >= 5000);
  CHECK(second.labels().size() == static_cast<size_t>(sysconf(_SC_NPROCESSORS_ONLN)));
  for (const std::string& cpu : second.labels()) {
    const Nanos counted(second(cpu, "cpu_clock").u64() - first(cpu, "cpu_clock").u64());
    CHECK(counted.count() > (inner * 99 / 100).count());
    CHECK(counted.count() < (outer * 101 / 100).count());
    CHECK(second(cpu, "cpu_clock_coverage") == 1.0);
  }
  const CallCounts cost = rig.steady_cost();
  CHECK(cost.allocations == 0);
  CHECK(cost.opens == 0);
}

#ifdef __x86_64__
TEST_CASE("perfevent's msr/tsc agrees with the time stamp counter") {
  if (!may_count()) SKIP_TEST(not_permitted);
  if (!std::filesystem::exists("/sys/bus/event_source/devices/msr/events/tsc")) {
    SKIP_TEST("this machine has no msr/tsc event");
  }
  const uint64_t outer_start = __builtin_ia32_rdtsc();
  SamplerRig rig("perfevent", "/", {"events=msr/tsc/,msr/event=0,name=by_field/", "group=true"});
  const uint64_t inner_start = __builtin_ia32_rdtsc();
  spin(5'000'000);
  const uint64_t inner = __builtin_ia32_rdtsc() - inner_start;
  const Reading reading = rig.sample();
  const uint64_t outer = __builtin_ia32_rdtsc() - outer_start;
  for (const char* metric : {"msr_tsc", "by_field"}) {
    CHECK(reading(reading.labels()[0], metric).u64() >= inner);
    CHECK(reading(reading.labels()[0], metric).u64() <= outer);
  }
}
#endif

TEST_CASE("a real ring buffer wraps, and gives this thread's samples in order") {
  perf_event_attr attr = cpu_clock();
  attr.exclude_kernel = 1;
  attr.sample_period = 200'000;
  attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
  const perf::Event event(attr, perf::Target::this_thread());
  if (!event) SKIP_TEST("this user may not open perf events");
  perf::Ring ring(event, 1);

  size_t bytes = 0;
  uint64_t last_time = 0;
  const auto check = [&](perf::Record record) {
    if (record.type() != PERF_RECORD_SAMPLE) return;
    bytes += sizeof(perf_event_header) + record.rest().size();
    CHECK((record.misc() & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER);
    CHECK(record.take<pid_t>() == getpid());
    CHECK(record.take<pid_t>() == syscall(SYS_gettid));
    const uint64_t time = record.take().value();
    CHECK(time > last_time);
    last_time = time;
  };
  CHECK(eventually([&] {
    spin(5'000'000);
    CHECK(ring.drain(check));
    return bytes > 3 * ring.capacity();
  }));
}

TEST_CASE("monotonic counts where there is a PMU and privilege, and else says why in a line") {
  const Outcome outcome = run_tessera({"sample", "monotonic", "--format", "json"});
  if (may_count(perf::EventCode{PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS}.attr())) {
    CHECK(outcome.status == 0);
    CHECK(parse_json(outcome.out)["values"]["cpus_online"].asInt() >= 1);
  } else {
    CHECK(outcome.status == 1);
    CHECK(outcome.out.empty());
    CHECK_THAT(outcome.err, has_text("monotonic: cannot open hardware ") && has_text("; "));
    CHECK(std::count(outcome.err.begin(), outcome.err.end(), '\n') == 1);
  }
}

TEST_CASE("with clocks standing in for the PMU, microstackshots name a command that has ended") {
  if (!may_count()) SKIP_TEST(not_permitted);
  const Scratch scratch;
  scratch.link("short_lived", "/bin/sh");
  // Its root has no process in /proc, so a name can come only from the kernel's records.
  scratch.write(std::string(samplers::online_cpus_file.substr(1)),
                slurp(std::string(samplers::online_cpus_file)));
  Process sampler(
      {build_path("bin/tessera"), "sample", "monotonic", "microstackshots=true", "commands=100",
       "--root", scratch.path(), "--count", "300", "--interval", "200ms", "--format", "json"},
      {preload({"perf_stand_in"})});
  const bool seen = eventually([&] {
    run({scratch / "short_lived", "-c", "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done"});
    const std::string out = sampler.out();
    return out.find("\"short_lived\"") != std::string::npos && out.ends_with('\n');
  });
  INFO(sampler.err());
  REQUIRE(seen);

  uint64_t user_samples = 0;
  const std::string out = sampler.out();
  for (const Json::Value& sample : parse_json_lines(out.substr(0, out.rfind('\n') + 1))) {
    if (sample["schema"] == "monotonic") CHECK(sample["values"]["all_gaps"] == 0);
    if (sample["schema"] != "monotonic_microstackshots") continue;
    for (const Json::Value& row : sample["rows"]) user_samples += row["user"].asUInt64();
  }
  CHECK(user_samples > 0);
}

}  // namespace
}  // namespace tessera::test
