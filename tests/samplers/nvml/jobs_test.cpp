// The set job_gpus. The code is shared with xe, whose tests cover only its own readings.
#include <filesystem>

#include "tests/samplers/nvml/job_tree.hpp"
#include "tests/sim/nvml/control.h"
#include "tests/support/captured_log.hpp"
#include "tests/support/sampler_rig.hpp"

namespace tessera::test {
namespace {

constexpr uint64_t gib = 1 << 30;

std::string row(int job, int gpu) {
  return fmt::format("{}/0001:{:x}:02.0", job, 0x3a + gpu);
}

struct JobNode {
  JobNode() { sim_nvml = {.count = 3}; }

  SamplerRig open(Words options = {}, Nanos interval = 1h) const {
    options.push_back("library=" + build_path("tests/lib/libsim_nvml.so"));
    return {"nvml", root.path(), options, interval};
  }
  static Reading next(SamplerRig& rig) { return rig.sample_all().at("nvml/job_gpus"); }
  Words rows(const Words& options = {}) const {
    SamplerRig rig = open(options);
    return next(rig).labels();
  }
  static void use(int gpu, const sim_nvml_process& process) {
    sim_nvml.gpus[gpu].processes[sim_nvml.gpus[gpu].process_count++] = process;
  }

  Scratch root;
  JobTree jobs{root};
};

TEST_CASE_METHOD(JobNode, "a GPU that is held but idle has a row, with its energy") {
  sim_nvml.gpus[1].excess = -91;
  SamplerRig rig = open();
  CHECK_FALSE(rig.sample_all().contains("nvml/job_gpus"));
  jobs.start(10, "0");
  jobs.start(9, "1,2");
  jobs.start(11);
  const auto before_us = static_cast<uint64_t>(read_clock(CLOCK_REALTIME) / 1us);
  const Reading first = next(rig);
  CHECK(first.labels() == Words{row(9, 1), row(9, 2), row(10, 0)});
  CHECK(first(row(9, 1), "start_time").u64() >= before_us);
  CHECK(first(row(9, 1), "start_time").u64() <=
        static_cast<uint64_t>(read_clock(CLOCK_REALTIME) / 1us));
  CHECK(first(row(9, 1), "energy") == 0);

  sim_nvml.gpus[1].millijoules += 70;
  const std::map<std::string, Value> expected = {{"job", "9"},
                                                 {"device", "gpu1"},
                                                 {"source", "prolog"},
                                                 {"start_time", first(row(9, 1), "start_time")},
                                                 {"busy_time", 0},
                                                 {"energy", 70'000},
                                                 {"memory_used", 29 * gib + 1 - 91},
                                                 {"memory_total", 80 * gib + 1}};
  const Reading second = next(rig);
  CHECK(second.schema().row_metrics.size() == expected.size());
  for (const Metric& metric : second.schema().row_metrics) {
    CAPTURE(metric.name);
    CHECK(second(row(9, 1), metric.name) == expected.at(metric.name));
  }

  jobs.end(10);
  CHECK(next(rig)(row(9, 1), "energy") == 70'000);
  jobs.end(9);
  CHECK(next(rig).labels().empty());
}

TEST_CASE_METHOD(JobNode, "busy time is utilisation times the time that has passed") {
  jobs.start(1, "0");
  sim_nvml_gpu* gpu = &sim_nvml.gpus[0];
  const bool is_in_step = GENERATE(false, true);
  gpu->excess = -65;  // 25%
  if (is_in_step) sim_nvml_work(gpu, 1, 0);
  SamplerRig rig = open();
  const auto now = [] { return read_clock(CLOCK_MONOTONIC_RAW); };
  const Nanos before_first = now();
  next(rig);
  const Nanos after_first = now();
  REQUIRE(eventually([&] { return now() - after_first > 50ms; }));
  if (is_in_step) {  // idle whenever it is sampled
    sim_nvml_work(gpu, 1, 100);
    sim_nvml_work(gpu, 3, 0);
  }
  const Nanos before_last = now();
  const auto busy_us = static_cast<int64_t>(next(rig)(row(1, 0), "busy_time").u64());
  CHECK(busy_us >= (before_last - after_first) / 4us - 1);
  CHECK(busy_us <= (now() - before_first) / 4us);
}

TEST_CASE_METHOD(JobNode, "what was not measured is absent, and then counting starts anew") {
  jobs.start(1, "0");
  sim_nvml_gpu& gpu = sim_nvml.gpus[0];
  SamplerRig rig = open();
  const uint64_t start = next(rig)(row(1, 0), "start_time").u64();
  gpu.millijoules = 500;
  next(rig);
  std::string lost = "busy_time";
  SECTION("a utilisation that cannot be") {
    gpu.excess = 100;
  }
  SECTION("a lost GPU") {
    gpu.result = 15;
  }
  SECTION("an energy that steps back") {
    gpu.millijoules = 0;
    lost = "energy";
  }
  const Reading during = next(rig);
  CHECK(during(row(1, 0), lost) == absent);
  gpu.excess = gpu.result = 0;
  next(rig);
  gpu.millijoules += 3;
  const Reading after = next(rig);
  CHECK(after(row(1, 0), "start_time").u64() > during(row(1, 0), "start_time").u64());
  CHECK(during(row(1, 0), "start_time").u64() > start);
  CHECK(after(row(1, 0), "busy_time") != absent);
  CHECK(after(row(1, 0), "energy") == 3000);
}

TEST_CASE_METHOD(JobNode, "busy time is not extrapolated over missed rounds") {
  jobs.start(1, "0");
  SamplerRig rig = open({}, 10ms);
  next(rig);
  const Nanos last = steady_now();
  REQUIRE(eventually([&] { return steady_now() - last > 1100ms; }));
  const Reading late = next(rig);
  CHECK(late(row(1, 0), "busy_time") == absent);
  CHECK(late(row(1, 0), "energy") == 0);
}

TEST_CASE_METHOD(JobNode, "a job's GPU is read between the rounds if its driver keeps no periods") {
  sim_nvml_gpu* gpu = &sim_nvml.gpus[0];
  SamplerRig rig = open({}, 20ms);
  const auto utilization = [&] { return rig.sample_all().at("nvml")("gpu0", "gpu_utilization"); };
  CHECK(utilization() == 90);
  CHECK_FALSE(rig.wake(50ms));

  jobs.start(1, "0");
  next(rig);
  const Nanos last = steady_now();
  REQUIRE(eventually([&] { return steady_now() - last > 1100ms; }));
  next(rig);  // a late round
  gpu->excess = -65;
  REQUIRE(rig.wake());
  CHECK_FALSE(rig.wake(50ms));
  gpu->excess = 0;
  CHECK(utilization() == 25);

  sim_nvml_work(gpu, 1, 0);
  next(rig);
  CHECK_FALSE(rig.wake(50ms));
}

TEST_CASE_METHOD(JobNode, "a shared GPU gives each job only its own processes' memory") {
  jobs.start(1, "0");
  jobs.start(2, "0");
  jobs.place(100, 1);
  jobs.place(101, 1);
  use(0, {100, 5 * gib, SIM_NVML_COMPUTE | SIM_NVML_GRAPHICS});
  use(0, {101, gib, SIM_NVML_MPS});
  use(0, {102, 9 * gib, SIM_NVML_COMPUTE});
  SamplerRig rig = open();
  next(rig);
  const Reading shared = next(rig);
  CHECK(shared(row(1, 0), "memory_used") == 6 * gib);
  CHECK(shared(row(2, 0), "memory_used") == 0);
  CHECK(shared(row(1, 0), "busy_time") == absent);
  CHECK(shared(row(1, 0), "energy") == absent);

  jobs.end(2);
  sim_nvml.gpus[0].millijoules += 900;
  CHECK(next(rig)(row(1, 0), "energy") == absent);
  sim_nvml.gpus[0].millijoules += 4;
  const Reading alone = next(rig);
  CHECK(alone(row(1, 0), "energy") == 4000);
  CHECK(alone(row(1, 0), "start_time").u64() > shared(row(1, 0), "start_time").u64());
}

TEST_CASE_METHOD(JobNode, "in MIG mode, Slurm's numbers and the card's figures are not used") {
  sim_nvml.gpus[0].mig_mode = 1;
  jobs.start(1, "1");
  jobs.place(100, 1);
  use(0, {100, gib, SIM_NVML_COMPUTE});
  SamplerRig rig = open();
  next(rig);
  const Reading reading = next(rig);
  CHECK(reading.labels() == Words{row(1, 0)});
  CHECK(reading(row(1, 0), "memory_used") == gib);
  for (const char* metric : {"busy_time", "energy", "memory_total"})
    CHECK(reading(row(1, 0), metric) == absent);
}

TEST_CASE_METHOD(JobNode, "a job keeps a GPU that it has used, until it ends or another uses it") {
  jobs.start(1);
  jobs.start(2);
  jobs.start(3, "2");
  for (const int job : {1, 2, 3}) jobs.place(100 + job, job);
  for (unsigned pid = 200; pid < 230; ++pid) use(0, {pid, 0, SIM_NVML_COMPUTE});
  use(0, {101, gib, SIM_NVML_COMPUTE});
  use(1, {103, gib, SIM_NVML_COMPUTE});
  SamplerRig rig = open();
  const Reading first = next(rig);
  CHECK(first.labels() == Words{row(1, 0), row(3, 1), row(3, 2)});
  CHECK(first(row(1, 0), "source") == "processes");

  sim_nvml.gpus[0].process_count = sim_nvml.gpus[1].process_count = 0;
  const Reading idle = next(rig);
  CHECK(idle.labels() == Words{row(1, 0), row(3, 2)});
  CHECK(idle(row(1, 0), "start_time") == first(row(1, 0), "start_time"));

  use(0, {102, gib, SIM_NVML_COMPUTE});
  CHECK(next(rig).labels() == Words{row(2, 0), row(3, 2)});
  sim_nvml.gpus[0].process_count = 0;
  jobs.end(2);
  CHECK(next(rig).labels() == Words{row(3, 2)});
}

TEST_CASE_METHOD(JobNode, "a cgroup that a user has named like a job's is no job's") {
  jobs.start(1);
  jobs.start(2);
  jobs.place(100, "/user.slice/user-7.slice/user@7.service" + JobTree::cgroup(1));
  jobs.place(101, JobTree::cgroup(2) + "/step_0/user/task_0/job_1");
  use(0, {100, gib, SIM_NVML_COMPUTE});
  use(1, {101, gib, SIM_NVML_COMPUTE});
  CHECK(rows() == Words{row(2, 1)});
}

TEST_CASE_METHOD(JobNode, "a note that a missed epilog has left does not count") {
  jobs.start(1, "0");
  SamplerRig rig = open();
  CHECK(next(rig).labels().size() == 1);
  SECTION("once the cgroup has gone") {
    jobs.end(1);
  }
  SECTION("once the cgroup is empty") {
    jobs.populate(JobTree::cgroup(1), false);
  }
  SECTION("for a later job with that id") {
    jobs.start(1);
  }
  CHECK(next(rig).labels().empty());
}

TEST_CASE_METHOD(JobNode, "a requeued job starts anew, even between two rounds") {
  jobs.start(1, "0");
  SamplerRig rig = open();
  const uint64_t start = next(rig)(row(1, 0), "start_time").u64();
  sim_nvml.gpus[0].millijoules += 5;
  std::filesystem::rename(root / ("sys/fs/cgroup" + JobTree::cgroup(1)), root / "keeps-its-inode");
  jobs.start(1, "0");
  const Reading again = next(rig);
  CHECK(again(row(1, 0), "start_time").u64() > start);
  CHECK(again(row(1, 0), "energy") == 0);
}

TEST_CASE_METHOD(JobNode, "the epilog removes the note, and neither script ever fails") {
  jobs.start(1, "0");
  jobs.run_script("epilog", "1", "0");
  jobs.run_script("epilog", "", "");
  jobs.run_script("prolog", "../2", "0");
  CHECK(std::filesystem::is_empty(root / "run/tessera-gpus"));
  CHECK_FALSE(std::filesystem::exists(root / "run/2"));
  root.remove("run");
  root.write("run", "");
  jobs.run_script("prolog", "1", "0");
}

TEST_CASE_METHOD(JobNode, "a note that cannot be trusted is ignored, and the log says why once") {
  using std::filesystem::perms;
  jobs.start(1, "0");
  std::string cause = "no list of this node's GPUs";
  SECTION("its content") {
    jobs.start(1, GENERATE("0,3", "0-1", "GPU-a1", "-1"));
  }
  SECTION("its mode") {
    std::filesystem::permissions(root / GENERATE("run/tessera-gpus", "run/tessera-gpus/1"),
                                 perms::others_write, std::filesystem::perm_options::add);
    cause = "users can write";
  }
  SECTION("a GPU whose place is unknown") {
    sim_nvml.gpus[2].open_result = 15;
    cause = "cannot be opened";
  }
  std::optional<CapturedLog> log(std::in_place);
  SamplerRig rig = open();
  const Words labels = next(rig).labels();
  const uint64_t allocations = rig.steady_cost().allocations;
  const std::string text = log->text();
  log.reset();
  CHECK(labels.empty());
  CHECK(allocations == 0);
  CHECK_THAT(text, has_text("tessera-gpus/1") && has_text(cause));
  CHECK(text.find("tessera-gpus/1") == text.rfind("tessera-gpus/1"));
}

TEST_CASE_METHOD(JobNode, "where the two orders of GPUs differ, none is guessed") {
  sim_nvml.first_minor = 1;  // /dev/nvidia0 is the last by address
  jobs.start(1, "0");
  CHECK(rows().empty());
  CHECK(rows({"slurm_order=pci"}) == Words{row(1, 0)});
  CHECK(rows({"slurm_order=minor"}) == Words{row(1, 2)});
  jobs.start(1, "0,1,2");
  CHECK(rows().size() == 3);
}

TEST_CASE_METHOD(JobNode, "in v1 a job has one row, while any of its cgroups has a process") {
  for (const std::string job : {"1", "2"}) {
    jobs.run_script("prolog", job, "0");
    for (const std::string top : {"freezer", "memory"}) {
      root.write("cg/" + top + "/slurm/uid_7/job_" + job + "/step_0/cgroup.procs",
                 job == "1" ? "100\n" : "");
    }
  }
  root.write("proc/100/cgroup", "7:pids:/\n4:memory:/slurm/uid_7/job_1/step_0\n");
  use(1, {100, gib, SIM_NVML_COMPUTE});
  SamplerRig rig = open({"mount=/cg"});
  CHECK(next(rig).labels() == Words{row(1, 0), row(1, 1)});
  CHECK(next(rig)(row(1, 0), "energy") == 0);
  CHECK(rig.steady_cost().allocations == 0);

  root.remove("proc/100");
  for (const std::string top : {"freezer", "memory"})
    root.write("cg/" + top + "/slurm/uid_7/job_1/step_0/cgroup.procs", "");
  CHECK(next(rig).labels().empty());
  CHECK_THROWS_AS(open({"mount=cg"}), BadOption);
}

TEST_CASE_METHOD(JobNode, "ids are those of the jobs sampler, also for a SLUID and for PBS") {
  const std::string sluid = "/system.slice/n1_slurmstepd.scope/sEKNKTV3WPV500";
  const std::string pbs = "/pbs_jobs.service/jobs/77";
  jobs.populate(sluid);
  root.write("sys/fs/cgroup" + sluid + "/step_batch/slurm/cgroup.procs", "50\n");
  root.write("proc/50/cmdline", "slurmstepd: [42.batch]");
  jobs.run_script("prolog", "42", "0");
  jobs.place(100, sluid + "/step_batch/user/task_0");
  use(1, {100, gib, SIM_NVML_COMPUTE});
  jobs.populate(pbs);
  jobs.place(101, pbs);
  use(2, {101, gib, SIM_NVML_COMPUTE});
  CHECK(rows() == Words{row(42, 0), row(42, 1), row(77, 2)});
  CHECK(SamplerRig("jobs", root.path()).sample().labels().front() == "42");
}

TEST_CASE_METHOD(JobNode, "following jobs allocates and opens nothing in a steady state") {
  root.write("sys/fs/cgroup/system.slice/cron.service/cgroup.procs", "");
  if (GENERATE(false, true)) {
    jobs.start(1, "0");
    jobs.start(2);
    jobs.place(100, 2);
    use(1, {100, gib, SIM_NVML_COMPUTE});
    use(1, {101, gib, SIM_NVML_COMPUTE});
  }
  const CallCounts cost = open().steady_cost();
  CHECK(cost.allocations == 0);
  CHECK(cost.opens == 0);
}

}  // namespace
}  // namespace tessera::test
