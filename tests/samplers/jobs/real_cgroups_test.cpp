#include "tests/samplers/jobs/real_cgroups.hpp"

#include <linux/capability.h>
#include <sys/syscall.h>

#include <deque>
#include <future>
#include <list>

#include "tests/samplers/jobs/written_node.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/sampler_rig.hpp"

namespace tessera::test {
namespace {

constexpr size_t mib = 1 << 20;

const Words v1 = {"cpuacct", "cpuset", "memory"};
const Words v2 = {"unified"};
const Words hybrid = {"unified", "cpuacct", "memory"};

bool is_between(const Value& value, uint64_t least, uint64_t most) {
  UNSCOPED_INFO(value << " should be from " << least << " to " << most);
  return value != absent && value.u64() >= least && value.u64() <= most;
}

uint64_t cpu_time_of(const Task& task) {
  clockid_t clock = 0;
  REQUIRE(clock_getcpuclockid(task.pid(), &clock) == 0);
  return read_clock(clock) / 1us;
}

void tell_two_jobs_apart(const Words& hierarchies) {
  const RealCgroups cgroups(hierarchies);
  if (!cgroups.obstacle().empty()) SKIP_TEST(cgroups.obstacle());
  const Task busy;
  const Task large;
  cgroups.enter(1, busy);
  cgroups.enter(2, large);
  cgroups.make_job(3);
  REQUIRE(busy.work(RealCgroups::uid_of(1), 400ms, 4 * mib));
  REQUIRE(large.work(RealCgroups::uid_of(2), 100ms, 24 * mib));

  SamplerRig rig("jobs", cgroups.root());
  const Reading reading = rig.sample();
  REQUIRE(reading.labels() == Words{"1", "2"});
  CHECK(rig.instance().named_job().empty());
  CHECK(reading("1", "uid") == RealCgroups::uid_of(1));
  CHECK(reading("2", "uid") == RealCgroups::uid_of(2));

  // Touching fresh memory can take longer than was asked, so compare with each process's clock.
  for (const auto& [job, task] : {std::pair("1", &busy), std::pair("2", &large)}) {
    const uint64_t used = cpu_time_of(*task);
    CHECK(is_between(reading(job, "cpu_time"), used - 30'000, used + 30'000));
  }
  if (hierarchies != v2 || path_exists(cgroups.job_path("unified", 1) + "/memory.current")) {
    CHECK(is_between(reading("1", "memory_used"), 4 * mib, 12 * mib));
    CHECK(is_between(reading("2", "memory_used"), 24 * mib, 32 * mib));
    CHECK(reading("1", "memory_limit") == absent);
    CHECK(reading("1", "oom_kills") == 0);
  } else {
    CHECK(reading("1", "memory_used") == absent);
  }
  if (hierarchies != v2) CHECK(is_between(reading("2", "memory_peak"), 24 * mib, 32 * mib));
  if (hierarchies == v1) {
    CHECK(reading("1", "cpus").text() + "\n" ==
          slurp(cgroups.job_path("cpuset", 1) + "/cpuset.cpus"));
  } else if (path_exists("/proc/pressure/cpu")) {
    CHECK(reading("1", "cpu_stall_some") != absent);
  }

  // A new, empty v1 cgroup is watched closely for a moment.
  CHECK(eventually([&] {
    const CallCounts cost = rig.steady_cost();
    return cost.allocations == 0 && cost.opens == 0;
  }));
}

/// Samples without a pause, while another thread starts and ends jobs beside one that stays.
void lose_nothing_while_jobs_come_and_go(const Words& hierarchies) {
  const RealCgroups cgroups(hierarchies);
  if (!cgroups.obstacle().empty()) SKIP_TEST(cgroups.obstacle());
  const Task staying;
  cgroups.enter(1, staying);
  REQUIRE(staying.work(RealCgroups::uid_of(1), 20ms, 0));
  constexpr size_t passing_jobs = 20;
  std::list<Task> passing(passing_jobs);

  SamplerRig rig("jobs", cgroups.root());
  std::atomic<int> seen = 0;
  auto churn = std::async(std::launch::async, [&] {
    for (int job = 2; !passing.empty(); ++job) {
      cgroups.enter(job, passing.front());
      if (!eventually([&] { return seen == job; })) return false;
      passing.pop_front();
      cgroups.remove_job(job);
    }
    return true;
  });

  std::map<std::string, uint64_t> cpu_time;
  for (uint64_t seq = 1; churn.wait_for(0s) != std::future_status::ready; ++seq) {
    const Reading reading = rig.sample();
    REQUIRE(reading.sample.seq == seq);
    REQUIRE(reading("job_count") == running_in(reading).size());
    REQUIRE(reading("1", "cpu_time").u64() >= 20'000);
    REQUIRE(rig.instance().named_job() == (running_in(reading).size() == 1 ? "1" : ""));
    for (const std::string& job : reading.labels()) {
      const Value time = reading(job, "cpu_time");
      if (time != absent) REQUIRE(time.u64() >= std::exchange(cpu_time[job], time.u64()));
      seen = std::max(seen.load(), std::stoi(job));
    }
  }
  CHECK(churn.get());
  CHECK(running_in(rig.sample()) == Words{"1"});
}

void follow_processes(const Words& hierarchies) {
  const RealCgroups cgroups(hierarchies);
  if (!cgroups.obstacle().empty()) SKIP_TEST(cgroups.obstacle());
  SamplerRig rig("jobs", cgroups.root());
  const auto named_job = [&] {
    rig.sample();
    return rig.instance().named_job();
  };
  cgroups.make_job(7);
  CHECK(named_job().empty());
  {
    std::optional<Task> first(std::in_place);
    const Task second;
    cgroups.enter(7, *first);
    CHECK(eventually([&] { return named_job() == "7"; }));
    cgroups.enter(7, second, 1);
    first.reset();
    CHECK(named_job() == "7");
  }
  // A task may be reaped before it has left its cgroup.
  if (hierarchies == v2) {
    const std::string events = cgroups.job_path("unified", 7) + "/cgroup.events";
    REQUIRE(eventually([&] { return slurp(events).starts_with("populated 0"); }));
  }
  CHECK(named_job().empty());

  // By now it is a leftover, and is polled faster than v1's lists of processes expire.
  CHECK(eventually([&] { return rig.steady_cost().opens == 0; }));
  const Task late;
  cgroups.enter(7, late);
  CHECK(eventually([&] { return named_job() == "7"; }));
}

/// Handles the kernel's cgroup notifications, which it limits to one per 10 ms.
void settle(SamplerRig& rig) {
  for (int wakes = 0; wakes < 10 && rig.wake(30ms);) ++wakes;
  catch_up(rig);
}

/// Ends the task as slurmstepd sees it end, and removes the job. The sampler is woken only between
/// the two, and sees no moment at which the job is empty.
void end_step(const RealCgroups& cgroups, SamplerRig& rig, std::optional<Task>& task,
              std::optional<Task>& step_daemon) {
  task.reset();
  REQUIRE(rig.wake());
  settle(rig);
  step_daemon.reset();
  cgroups.remove_job(1);
  catch_up(rig);
}

void add_up_steps_without_a_sample(const Words& hierarchies) {
  const RealCgroups cgroups(hierarchies);
  if (!cgroups.obstacle().empty()) SKIP_TEST(cgroups.obstacle());
  SamplerRig rig("jobs", cgroups.root());
  uint64_t used = 0;
  for (int step = 0; step < 2; ++step) {
    std::optional<Task> step_daemon(std::in_place);
    std::optional<Task> task(std::in_place);
    REQUIRE(task->work(RealCgroups::uid_of(1), 0s, 0));
    cgroups.enter_as_step_daemon(1, *step_daemon, step);
    cgroups.enter(1, *task, 0, step);
    settle(rig);
    REQUIRE(task->work(RealCgroups::uid_of(1), 150ms, 0));
    used += cpu_time_of(*task);
    end_step(cgroups, rig, task, step_daemon);
  }
  const Reading last = rig.sample();
  CHECK(last("job_count") == 0);
  CHECK(last("1", "uid") == RealCgroups::uid_of(1));
  CHECK(is_between(last("1", "cpu_time"), 300'000, used + 60'000));
  CHECK(last("1", "end_time").u64() - last("1", "start_time").u64() >= 300'000);
  CHECK(rig.sample().labels().empty());
}

TEST_CASE("two steps in real v1 cgroups add up, though no sample saw them") {
  add_up_steps_without_a_sample(v1);
}

TEST_CASE("two steps in real v2 cgroups add up, though no sample saw them") {
  add_up_steps_without_a_sample(v2);
}

TEST_CASE("a real v2 job that is removed before the sampler wakes has its last CPU time") {
  const RealCgroups cgroups(v2);
  if (!cgroups.obstacle().empty()) SKIP_TEST(cgroups.obstacle());
  const Task neighbour;
  std::optional<Task> task(std::in_place);
  cgroups.enter(2, neighbour);
  cgroups.enter(1, *task);
  SamplerRig rig("jobs", cgroups.root());
  REQUIRE(neighbour.work(RealCgroups::uid_of(2), 100ms, 0));
  REQUIRE(task->work(RealCgroups::uid_of(1), 200ms, 0));
  const uint64_t used = cpu_time_of(*task);
  task.reset();
  cgroups.remove_job(1);
  CHECK(is_between(rig.sample()("1", "cpu_time"), 200'000, used + 30'000));
}

TEST_CASE("a real job that ran before the sampler starts with its oldest process") {
  const RealCgroups cgroups(GENERATE(v1, v2));
  if (!cgroups.obstacle().empty()) SKIP_TEST(cgroups.obstacle());
  const uint64_t before = wall_now() / 1us;
  const Task task;
  const uint64_t after = wall_now() / 1us;
  REQUIRE(task.work(RealCgroups::uid_of(1), 100ms, 0));
  cgroups.enter(1, task);
  constexpr uint64_t tick = 20'000;
  CHECK(is_between(SamplerRig("jobs", cgroups.root()).sample()("1", "start_time"), before - tick,
                   after + tick));
}

/// Takes from this thread, and from those that it starts, the right to read any process's memory.
class WithoutTracing {
 public:
  WithoutTracing() {
    REQUIRE(syscall(SYS_capget, &header_, before_) == 0);
    __user_cap_data_struct fewer[2] = {before_[0], before_[1]};
    constexpr int perfmon = 38;
    for (const int capability : {CAP_SYS_PTRACE, CAP_SYS_ADMIN, perfmon}) {
      fewer[capability / 32].effective &= ~(1U << capability % 32);
    }
    REQUIRE(syscall(SYS_capset, &header_, fewer) == 0);
  }
  WithoutTracing(const WithoutTracing&) = delete;
  WithoutTracing& operator=(const WithoutTracing&) = delete;
  ~WithoutTracing() { syscall(SYS_capset, &header_, before_); }

 private:
  __user_cap_header_struct header_{_LINUX_CAPABILITY_VERSION_3, 0};
  __user_cap_data_struct before_[2]{};
};

TEST_CASE("a real task's owner and facts are found once it runs its program, with no ptrace") {
  const RealCgroups cgroups(GENERATE(v1, v2));
  if (!cgroups.obstacle().empty()) SKIP_TEST(cgroups.obstacle());
  const Task task("SLURM_JOB_ID=1");
  const WithoutTracing sandbox;
  SamplerRig rig("jobs", cgroups.root());
  cgroups.enter(1, task);
  settle(rig);
  sample_when(rig, [](const Reading& now) { return !now.labels().empty(); });
  CHECK(rig.sample()("1", "restarts") == absent);
  task.run_program(RealCgroups::uid_of(1));
  const Reading reading =
      sample_when(rig, [](const Reading& now) { return now("1", "restarts") != absent; });
  CHECK(reading("1", "uid") == RealCgroups::uid_of(1));
  CHECK(prctl(PR_GET_DUMPABLE) == 1);
}

TEST_CASE("two jobs in real v1 cgroups are told apart") {
  tell_two_jobs_apart(v1);
}

TEST_CASE("two jobs in real v2 cgroups are told apart") {
  tell_two_jobs_apart(v2);
}

TEST_CASE("two jobs in real hybrid cgroups are told apart") {
  tell_two_jobs_apart(hybrid);
}

TEST_CASE("jobs that start and end in real v1 cgroups lose no samples") {
  lose_nothing_while_jobs_come_and_go(v1);
}

TEST_CASE("jobs that start and end in real v2 cgroups lose no samples") {
  lose_nothing_while_jobs_come_and_go(v2);
}

TEST_CASE("a real v1 cgroup is a job while it has a process") {
  follow_processes(v1);
}

TEST_CASE("a real v2 cgroup is a job while it has a process") {
  follow_processes(v2);
}

TEST_CASE("a real v1 job's OOM kill is counted, though the kernel notes it in the task alone") {
  const RealCgroups cgroups({"memory"});
  if (!cgroups.obstacle().empty()) SKIP_TEST(cgroups.obstacle());
  std::optional<Task> survivor(std::in_place);
  std::optional<Task> victim(std::in_place);
  const Task bystander;
  cgroups.enter(1, *survivor);
  cgroups.enter(1, *victim, 1);
  cgroups.enter(2, bystander);
  const std::string job = cgroups.job_path("memory", 1);
  if (slurp(job + "/memory.oom_control").starts_with("oom_kill_disable 1")) {
    SKIP_TEST("the OOM killer is disabled in this cgroup");
  }
  RealCgroups::set(job + "/memory.limit_in_bytes", std::to_string(16 * mib));
  RealCgroups::set(job + "/memory.swappiness", "0");
  RealCgroups::set(job + "/step_0/task_1/memory.swappiness", "0");
  RealCgroups::set("/proc/" + std::to_string(victim->pid()) + "/oom_score_adj", "1000");
  SamplerRig rig("jobs", cgroups.root());
  CHECK(rig.sample()("1", "oom_kills") == 0);

  REQUIRE_FALSE(victim->work(RealCgroups::uid_of(1), 0s, 64 * mib));
  if (GENERATE(false, true)) end_step(cgroups, rig, victim, survivor);
  const Reading reading = rig.sample();
  CHECK(reading("1", "oom_kills") == 1);
  CHECK(reading("1", "memory_limit") == 16 * mib);
  CHECK(reading("2", "oom_kills") == 0);
}

/// A node with this many jobs, whose samples by each of the plugins are timed.
class TimedNode {
 public:
  TimedNode(const RealCgroups& cgroups, int jobs, const Words& plugins) : costs_(plugins.size()) {
    for (int job = 1; job <= jobs; ++job) {
      cgroups.enter(job, tasks_.emplace_back("SLURM_JOB_ID=" + std::to_string(job)));
      tasks_.back().run_program(RealCgroups::uid_of(job));
    }
    for (const std::string& plugin : plugins) {
      SamplerRig& rig = rigs_.emplace_back(plugin, cgroups.root());
      REQUIRE(rig.sample()("job_count") == jobs);
      while (rig.wake(1s)) continue;
    }
  }

  void sample(size_t plugin) {
    const Nanos start = read_clock(CLOCK_THREAD_CPUTIME_ID);
    rigs_[plugin].instance().sample();
    costs_[plugin].push_back(read_clock(CLOCK_THREAD_CPUTIME_ID) - start);
  }

  double median_microseconds(size_t plugin) {
    std::vector<Nanos>& costs = costs_[plugin];
    std::sort(costs.begin(), costs.end());
    return static_cast<double>(costs[costs.size() / 2] / 1us);
  }

 private:
  std::list<Task> tasks_;
  std::deque<SamplerRig> rigs_;
  std::vector<std::vector<Nanos>> costs_;
};

// Run by hand: build/tests/bin/test_jobs [benchmark]
// OTHER_PLUGIN may name another build's jobs.so, which is then timed in the same run.
TEST_CASE("CPU time per sample, from 20 to 200 real jobs", "[.benchmark]") {
  const Words hierarchies = GENERATE(v1, v2);
  const RealCgroups few_cgroups(hierarchies);
  const RealCgroups many_cgroups(hierarchies);
  if (!few_cgroups.obstacle().empty()) SKIP_TEST(few_cgroups.obstacle());
  Words plugins = {"jobs"};
  if (const char* other = getenv("OTHER_PLUGIN")) plugins.emplace_back(other);
  TimedNode few(few_cgroups, 20, plugins);
  TimedNode many(many_cgroups, 200, plugins);
  // In turns, so that all meet the same load, and caches as cold as a second's wait leaves them.
  for (int round = 0; round < 201; ++round) {
    for (size_t plugin = 0; plugin < plugins.size(); ++plugin) {
      few.sample(plugin);
      many.sample(plugin);
    }
  }
  for (size_t plugin = 0; plugin < plugins.size(); ++plugin) {
    const double of_few = few.median_microseconds(plugin);
    const double of_many = many.median_microseconds(plugin);
    std::printf("%s, %s: %.0f us for 20 jobs, %.0f us for 200: %.1f times, %.2f us for each more\n",
                hierarchies == v1 ? "v1" : "v2", plugins[plugin].c_str(), of_few, of_many,
                of_many / of_few, (of_many - of_few) / 180);
  }
}

}  // namespace
}  // namespace tessera::test
