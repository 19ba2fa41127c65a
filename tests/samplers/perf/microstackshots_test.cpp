#include "tests/samplers/perf/simulated_node.hpp"

namespace tessera::test {
namespace {

constexpr uint16_t user = PERF_RECORD_MISC_USER;
constexpr uint16_t kernel = PERF_RECORD_MISC_KERNEL;

struct SamplingNode : SimulatedNode {
  Reading totals;
  Reading shots;
  Reading commands;

  void start_sampling(Words options = {}) {
    options.emplace_back("microstackshots=true");
    start("monotonic", options);
  }

  void next() {
    machine.run(1s);
    const auto readings = rig->sample_all();
    totals = readings.at("monotonic");
    shots = readings.at("monotonic/microstackshots");
    commands = readings.at("monotonic/commands");
  }

  void add_process(int pid, const std::string& name) const {
    root.write("proc/" + std::to_string(pid) + "/comm", name + "\n");
  }

  /// The table, as "name:samples" words.
  std::string ranking() const {
    std::string words;
    for (const std::string& rank : commands.labels()) {
      if (commands(rank, "command") == absent) break;
      words += (words.empty() ? "" : " ") + commands(rank, "command").text() + ":" +
               std::to_string(commands(rank, "samples").u64());
    }
    return words;
  }
};

TEST_CASE_METHOD(SamplingNode, "in a pid namespace, outsiders are not taken for the idle task") {
  const bool is_first = GENERATE(true, false);
  root.link("proc/self/ns/pid", is_first ? "pid:[4026531836]" : "pid:[4026532201]");
  start_sampling();
  machine.overflow(0, kernel, 0, 15);
  next();
  CHECK(ranking() == (is_first ? "swapper:15" : ""));
  CHECK(commands("unlisted_samples") == (is_first ? 0 : 15));
}

TEST_CASE_METHOD(SamplingNode, "microstackshots are split by mode, and ranked by command") {
  add_process(100, "lmp");
  add_process(101, "lmp");
  add_process(200, "kworker/u256:12-events");
  add_process(300, "qemu");
  start_sampling({"commands=3", "period=20000000"});
  CHECK(machine.events.back().attr.sample_period == 20'000'000);
  machine.overflow(0, user, 100, 40);
  machine.overflow(0, kernel, 100, 4);
  machine.overflow(1, user | PERF_RECORD_MISC_EXACT_IP, 101, 6);
  machine.overflow(1, kernel, 200, 20);
  machine.overflow(2, kernel, 0, 15);
  machine.overflow(2, PERF_RECORD_MISC_GUEST_USER, 300, 5);
  machine.overflow(2, PERF_RECORD_MISC_GUEST_KERNEL, 300, 3);
  machine.overflow(2, PERF_RECORD_MISC_HYPERVISOR, 300, 2);
  machine.overflow(2, user, 999, 5);  // gone, and never announced
  next();
  CHECK(shots("period") == 20'000'000);
  CHECK(shots("cpu0", "user") == 40);
  CHECK(shots("cpu0", "kernel") == 4);
  CHECK(shots("cpu1", "user") == 6);
  CHECK(shots("cpu2", "guest") == 8);
  CHECK(shots("cpu2", "other") == 2);
  CHECK(ranking() == "lmp:50 kworker/u256:12:20 swapper:15");
  CHECK(commands("1", "user") == 46);
  CHECK(commands("1", "kernel") == 4);
  CHECK(commands("1", "share") == 0.5);
  CHECK(commands("all_samples") == 100);
  CHECK(commands("unlisted_samples") == 15);

  machine.overflow(0, user, 300, 2);
  next();
  CHECK(shots("cpu0", "user") == 42);
  CHECK(ranking() == "qemu:2");
  CHECK(commands("2", "samples") == absent);
  check_steady([&] { machine.overflow(0, user, 100, 300); });
}

TEST_CASE_METHOD(SamplingNode, "commands are named by the latest fork or exec on any CPU") {
  add_process(10, "bash");
  start_sampling();
  root.remove("proc/10");       // older than the sampler, and gone before its first sample
  machine.fork(2, 11, 11, 10);  // read last, since its CPU comes last
  machine.rename(0, 11, 11, "cc1plus");
  machine.overflow(1, user, 11, 9);
  machine.fork(0, 12, 12, 10);
  machine.fork(0, 13, 13, 12);
  machine.overflow(1, user, 13, 4);
  machine.fork(2, 11, 14, 11);
  machine.rename(2, 11, 14, "a thread");
  next();
  CHECK(ranking() == "cc1plus:9 bash:4");

  machine.fork(0, 11, 11, 10);  // the pid is used again
  machine.overflow(0, user, 11, 3);
  machine.rename(0, 13, 13, "exactly15bytes.");
  machine.overflow(0, user, 13, 2);
  next();
  CHECK(ranking() == "bash:3 exactly15bytes.:2");
}

TEST_CASE_METHOD(SamplingNode, "more processes and commands than the tables hold are all counted") {
  machine.cpus.resize(16);
  machine.bring_online(15);
  start_sampling({"commands=1"});
  machine.rename(0, 5, 5, "solver");
  machine.overflow(0, user, 5, 50);
  for (uint32_t pid = 1000; pid < 7000; ++pid) {
    const int cpu = static_cast<int>(pid % 16);
    machine.rename(cpu, pid, pid, "job" + std::to_string(pid));
    machine.overflow(cpu, user, pid);
  }
  next();
  CHECK(ranking() == "solver:50");
  CHECK(commands("all_samples") == 6050);
  CHECK(commands("unlisted_samples") == 6000);
}

TEST_CASE_METHOD(SamplingNode, "throttling is counted, and leaves the totals right") {
  start_sampling();
  machine.overflow(0, user, 7, 3);
  machine.throttle(0, true);
  machine.run(1s);
  machine.throttle(0, false);
  machine.overflow(0, user, 7, 2);
  next();
  CHECK(shots("cpu0", "throttles") == 1);
  CHECK(shots("cpu0", "user") == 5);
  CHECK(totals("cpu0", "cycles") == 4 * giga);
}

TEST_CASE_METHOD(SamplingNode, "every sample is counted or reported lost, at any page size") {
  machine.page_size = GENERATE(4096, 65536);
  add_process(7, "before");
  start_sampling();
  for (int round = 0; round < 3; ++round) {
    machine.overflow(0, user, 7, 5000);
    if (round == 2) machine.rename(0, 7, 7, "after");  // lost too
    next();
  }
  add_process(7, "after");
  machine.overflow(0, user, 7);
  next();
  CHECK(shots("cpu0", "lost").u64() > 0);
  CHECK(shots("cpu0", "user").u64() + shots("cpu0", "lost").u64() == 15002);
  CHECK(ranking() == "after:1");
}

TEST_CASE_METHOD(SamplingNode, "sampling goes on after hotplug, with its earlier samples") {
  start_sampling();
  machine.overflow(1, user, 7, 3);
  machine.run(1s);
  machine.take_offline(1);
  machine.bring_online(1);
  next();
  CHECK(shots("cpu1", "user") == 3);
  CHECK(shots("cpu1", "coverage") == 0.5);
  machine.overflow(1, user, 7, 2);
  next();
  CHECK(shots("cpu1", "user") == 5);
  CHECK(machine.events.size() == 9);

  machine.take_offline(1);
  next();
  CHECK(shots("cpu1", "user") == absent);
  CHECK(machine.events.size() == 6);
}

TEST_CASE_METHOD(SamplingNode, "pause frees the sampling counter too, and loses no sample") {
  add_process(7, "lmp");
  start_sampling();
  machine.overflow(0, user, 7, 3);
  rig->instance().pause();
  CHECK(machine.events.empty());
  machine.overflow(0, user, 7, 100);
  rig->instance().resume();
  machine.overflow(0, user, 7, 2);
  next();
  CHECK(shots("cpu0", "user") == 5);
  CHECK(ranking() == "lmp:5");
}

TEST_CASE_METHOD(SamplingNode, "without a ring or a counter, samples are absent and not zero") {
  start_sampling();
  rig->instance().pause();
  machine.mmap_error = EPERM;
  rig->instance().resume();
  next();
  CHECK(shots("cpu0", "user") == absent);
  CHECK(shots("cpu0", "coverage") == 0.0);
  CHECK(commands("all_samples") == absent);
  CHECK(totals("cpu0", "cycles") == 2 * giga);
  machine.mmap_error = 0;
  next();
  CHECK(shots("cpu0", "user") == absent);
  machine.overflow(0, user, 7);
  machine.cpus[1].pinned_by_others = 6;
  next();
  CHECK(shots("cpu0", "user") == 1);
  CHECK(shots("cpu1", "user") == absent);
}

TEST_CASE_METHOD(SamplingNode, "microstackshots that cannot start say why") {
  CHECK_THROWS_WITH(start_sampling({"period=9999999"}), has_text("the least is 10000000"));
  machine.mmap_error = EPERM;
  CHECK_THAT(refusal<Unavailable>("monotonic", {"microstackshots=true"}),
             has_text("perf_event_mlock_kb"));
  machine.sampling_error = EOPNOTSUPP;
  CHECK_THAT(refusal<Unavailable>("monotonic", {"microstackshots=true"}),
             has_text("cycles for microstackshots") && has_text("cannot sample"));
}

}  // namespace
}  // namespace tessera::test
