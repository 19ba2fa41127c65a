// A job's runs on written trees: their starts and ends, facts, owners' names and energy, and what
// outlasts the sampler.
#include <fcntl.h>
#include <sys/stat.h>

#include <csignal>
#include <cstdlib>

#include "core/base/clock.hpp"
#include "tests/samplers/jobs/written_node.hpp"

namespace tessera::test {
namespace {

uint64_t now_in_microseconds() {
  return wall_now() / 1us;
}

/// A v2 node with a sampler that is woken after each change.
struct WatchedNode : Node {
  WatchedNode() {
    write(scope + "system/cgroup.events", "populated 1\n");
    write("proc/sys/kernel/random/boot_id", "first\n");
    open();
  }

  void open() { rig.emplace("jobs", path(), Words{}, 1s, *this / "state"); }

  /// The job's directory appears whole. Its task has the environment of Slurm's job 7, and more.
  void start(const std::string& step, int cpu_time, Words environment = {}, int uid = 1500,
             const std::string& job = "job_7") {
    environment.emplace_back("SLURM_JOB_ID=7");
    add_v2_job("draft", cpu_time);
    add_process("draft/" + step + "/user/task_0",
                {.pid = ++last_pid, .uid = uid, .environment = environment});
    std::filesystem::rename(*this / "draft", *this / (scope + job));
    if (rig) catch_up(*rig);
  }

  void set(const std::string& file, const std::string& content, const std::string& job = "job_7") {
    write(scope + job + "/" + file, content);
    if (rig) catch_up(*rig);
  }

  void end(int cpu_time, const std::string& job = "job_7") {
    set("cpu.stat", "usage_usec " + std::to_string(cpu_time) + "\n", job);
    std::filesystem::rename(*this / (scope + job), *this / "ended");
    remove("ended");
    if (rig) catch_up(*rig);
  }

  /// A new cgroup never has an old one's inode number, but a new directory on ext4 may. One that is
  /// still open keeps its number.
  void remove(const std::string& relative) {
    const std::string top = *this / relative;
    if (std::filesystem::is_directory(top)) {
      removed.emplace_back(::open(top.c_str(), O_PATH | O_CLOEXEC));
      for (const auto& entry : std::filesystem::recursive_directory_iterator(top)) {
        if (entry.is_directory())
          removed.emplace_back(::open(entry.path().c_str(), O_PATH | O_CLOEXEC));
      }
    }
    Node::remove(relative);
  }

  Reading sample_with_facts() {
    return sample_when(*rig, [](const Reading& now) { return now("7", "restarts") != absent; });
  }

  std::vector<Fd> removed;
  std::optional<SamplerRig> rig;
  int last_pid = 100;
};

TEST_CASE_METHOD(WatchedNode, "a job between two samples has one last row") {
  rig->sample();
  const uint64_t before = now_in_microseconds();
  start("step_batch", 1);
  set("cpuset.cpus", "2-3\n");
  set("memory.max", "4096\n");
  set("memory.current", "100\n");
  set("memory.stat", "anon 50\nshmem 5\n");
  set("memory.peak", "4000\n");
  set("memory.events", "oom_kill 1\n");
  end(900);

  const Reading last = rig->sample();
  CHECK(last("job_count") == 0);
  CHECK(named_job(*rig).empty());
  const std::map<std::string, Value> expected = {
      {"uid", 1500},           {"user", "ada"},          {"cpus", "2-3"},
      {"cpu_count", 2},        {"cpu_time", 900},        {"oom_kills", 1},
      {"memory_peak", 4000},   {"memory_limit", 4096},   {"memory_used", absent},
      {"memory_anon", absent}, {"memory_shared", absent}};
  for (const auto& [metric, value] : expected) {
    CAPTURE(metric);
    CHECK(last("7", metric) == value);
  }
  constexpr uint64_t file_time_lag = 50'000;
  CHECK(last("7", "start_time").u64() >= before - file_time_lag);
  CHECK(last("7", "start_time").u64() <= last("7", "end_time").u64());
  CHECK(last("7", "end_time").u64() <= now_in_microseconds());
  CHECK(rig->sample().labels().empty());
}

TEST_CASE_METHOD(WatchedNode, "the steps of an allocation add up over its cgroups") {
  start("step_0", 100);
  const Value start_time = sample_with_facts()("7", "start_time");
  set("memory.peak", "900\n");
  end(300);
  if (GENERATE(true, false)) {
    CHECK(rig->sample()("7", "end_time") != absent);
    CHECK(rig->sample().labels().empty());
  }
  if (GENERATE(true, false)) open();

  start("step_1", 20);
  set("memory.peak", "500\n");
  const Reading second = rig->sample();
  CHECK(second("7", "start_time") == start_time);
  CHECK(second("7", "end_time") == absent);
  CHECK(second("7", "cpu_time") == 320);
  CHECK(second("7", "memory_peak") == 900);
  end(50);
  CHECK(rig->sample()("7", "cpu_time") == 350);
}

TEST_CASE_METHOD(WatchedNode, "a requeued job starts anew, after its first run's last row") {
  const auto [first_step, second_step] =
      GENERATE(std::pair("step_batch", "step_batch"), std::pair("step_extern", "step_3"),
               std::pair("step_2", "step_batch"), std::pair("step_2", "step_2"));
  CAPTURE(first_step, second_step);
  start(first_step, 100);
  set("memory.events", "oom_kill 1\n");
  end(300);
  start(second_step, 20);
  set("memory.events", "oom_kill 0\n");

  const Reading first = rig->sample();
  CHECK(first("7", "cpu_time") == 300);
  CHECK(first("7", "oom_kills") == 1);
  CHECK(first("7", "end_time") != absent);
  CHECK(first("job_count") == 1);
  CHECK(named_job(*rig) == "7");
  const Reading second = rig->sample();
  CHECK(second("7", "cpu_time") == 20);
  CHECK(second("7", "oom_kills") == 0);
  CHECK(second("7", "end_time") == absent);
  CHECK(second("7", "start_time").u64() > first("7", "start_time").u64());
}

TEST_CASE_METHOD(WatchedNode, "another owner or a higher count of restarts is another run") {
  start("step_0", 100, {"SLURM_RESTART_COUNT=1"});
  const Value start_time = sample_with_facts()("7", "start_time");
  end(300);
  rig->sample();
  const bool same_owner = GENERATE(true, false);
  start("step_1", 20, {same_owner ? "SLURM_RESTART_COUNT=2" : "SLURM_RESTART_COUNT=1"},
        same_owner ? 1500 : 1600);

  const Reading next = sample_when(*rig, [&](const Reading& now) {
    if (now("7", "start_time") != start_time) return now("7", "restarts") != absent;
    CHECK(now("7", "user") == "ada");
    if (now("7", "end_time") != absent) CHECK(now("7", "cpu_time") == 300);
    return false;
  });
  CHECK(next("7", "cpu_time") == 20);
  CHECK(next("7", "restarts") == (same_owner ? 2 : 1));
  CHECK(next("7", "user") == (same_owner ? "ada" : "bob"));
}

TEST_CASE_METHOD(WatchedNode, "another SLUID is another run") {
  for (const auto& [sluid, step] :
       {std::pair("s5K1KKYAYG5D00", "step_0"), std::pair("s5K1KKYAYG5E00", "step_1")}) {
    add_process(std::string("draft/") + step + "/slurm",
                {.pid = 50, .uid = 0, .title = "slurmstepd: [7.0]"});
    start(step, 10, {}, 1500, sluid);
    end(30, sluid);
    CHECK(rig->sample()("7", "cpu_time") == 30);
  }
}

TEST_CASE_METHOD(WatchedNode, "a run in a cgroup that was left over counts from zero") {
  start("step_batch", 300);
  set("memory.peak", "900\n");
  set("cgroup.events", "populated 0\n");
  remove(scope + "job_7/step_batch");
  CHECK(rig->sample()("7", "end_time") != absent);
  if (GENERATE(true, false)) {
    rig.reset();
    remove("state");
    open();
  }
  add_process(scope + "job_7/step_batch/user/task_0", {.pid = 9});
  add_v2_job(scope + "job_7", 320);
  const Reading reading = rig->sample();
  CHECK(reading("7", "cpu_time") == 20);
  CHECK(reading("7", "memory_peak") == absent);
  set("memory.peak", "950\n");
  CHECK(rig->sample()("7", "memory_peak") == 950);
}

TEST_CASE_METHOD(WatchedNode, "the scope gives the last totals of a job that was removed unread") {
  const auto count = [&](const std::string& cgroup, int cpu_time, int kills) {
    write(scope + cgroup + "/cpu.stat", "usage_usec " + std::to_string(cpu_time) + "\n");
    write(scope + cgroup + "/memory.events", "oom_kill " + std::to_string(kills) + "\n");
  };
  count(".", 1005, 4);
  count("system", 5, 0);
  open();
  for (const char* job : {"job_7", "job_8", "job_9"}) {
    start("step_batch", 0, {}, 1500, job);
    count(job, 10, 0);
  }
  rig->sample();

  count(".", 1000 + 6 + 700 + 80 + 10, 4 + 2 + 1);
  count("system", 6, 0);
  count("job_8", 80, 1);
  remove(scope + "job_7");
  const bool alone = GENERATE(true, false);
  if (!alone) remove(scope + "job_9");
  const Reading reading = rig->sample();
  CHECK(reading("7", "cpu_time") == (alone ? 700 : 10));
  CHECK(reading("7", "oom_kills") == (alone ? 2 : 0));
  CHECK(reading("9", "cpu_time") == 10);
}

TEST_CASE_METHOD(WatchedNode, "a job's facts come from its environment") {
  const std::string name = std::string(127, 'n') + "\u00e9 and more";
  start("step_batch", 1,
        {"HOME=/" + std::string(100'000, 'h'), "SLURM_JOB_NAME=" + name,
         "SLURM_JOB_ACCOUNT=a=\xff\n", "SLURM_JOB_PARTITION=gpu", "SLURM_ARRAY_JOB_ID=6",
         "SLURM_ARRAY_TASK_ID=0", "SLURM_JOB_NUM_NODES=3", "SLURM_CPUS_ON_NODE=4",
         "SLURM_JOB_UID=1600", "SLURM_JOB_USER=bob"});
  sample_with_facts();
  check_steady(*rig);
  end(2);
  const Reading last = rig->sample();
  const std::map<std::string, Value> expected = {{"name", std::string(127, 'n')},
                                                 {"account", "a=\xff\n"},
                                                 {"partition", "gpu"},
                                                 {"array_job_id", "6"},
                                                 {"array_task_id", "0"},
                                                 {"restarts", 0},
                                                 {"node_count", 3},
                                                 {"allocated_cpus", 4},
                                                 {"uid", 1500},
                                                 {"user", "ada"}};
  for (const auto& [metric, value] : expected) {
    CAPTURE(metric);
    CHECK(last("7", metric) == value);
  }
}

TEST_CASE_METHOD(WatchedNode,
                 "a step's environment gives the job's CPUs and nodes, not the step's") {
  const auto [node, cpus] = GENERATE(
      std::pair<std::string, Value>("a1", 2), std::pair<std::string, Value>("n09-ib", 8),
      std::pair<std::string, Value>("n10-ib", 36), std::pair<std::string, Value>("n20-ib", 4),
      std::pair<std::string, Value>("n9-ib", absent));
  CAPTURE(node);
  start("step_0", 1,
        {"SLURM_STEP_ID=0", "SLURM_JOB_NUM_NODES=1", "SLURM_CPUS_ON_NODE=1",
         "SLURMD_NODENAME=" + node, "SLURM_JOB_NODELIST=a1,n[08-10,20]-ib",
         "SLURM_JOB_CPUS_PER_NODE=2,8(x2),36,4"});
  const Reading reading = sample_with_facts();
  CHECK(reading("7", "allocated_cpus") == cpus);
  CHECK(reading("7", "node_count") == 5);
}

TEST_CASE_METHOD(WatchedNode, "facts are awaited until a task has the job's own environment") {
  start("step_batch", 1, {"SLURM_JOB_ID=8", "SLURM_JOB_NAME=other"});
  check_steady(*rig);
  CHECK(rig->sample()("7", "name") == absent);
  replace("proc/101/environ", std::string("SLURM_JOB_ID=7") + '\0' + "SLURM_JOB_NAME=own" + '\0');
  CHECK(sample_with_facts()("7", "name") == "own");
}

TEST_CASE_METHOD(WatchedNode, "an environment that hangs holds up neither samples nor the close") {
  add_process("draft/step_0/user/task_0", {.pid = 9});
  const std::string pipe = *this / "proc/9/environ";
  remove("proc/9/environ");
  REQUIRE(mkfifo(pipe.c_str(), 0600) == 0);
  add_v2_job("draft", 5);
  std::filesystem::rename(*this / "draft", *this / (scope + "job_1"));
  CHECK(rig->sample()("1", "cpu_time") == 5);
  start("step_batch", 1, {"SLURM_JOB_NAME=other"});
  CHECK(sample_with_facts()("7", "name") == "other");
  rig.reset();

  // The reader thread is still blocked, and the plugin's code must still be mapped when it resumes.
  CHECK(eventually([&] { return bool(Fd(::open(pipe.c_str(), O_WRONLY | O_NONBLOCK))); }));
  CHECK(eventually([] { return thread_count() == 1; }));
}

/// Puts a fake getent in PATH. It logs each query, and replies once the file "answer" exists.
struct NodeWithDirectory : WatchedNode {
  NodeWithDirectory() {
    write("bin/getent", "#!/bin/sh\ncd " + path() + "\necho \"$* $$\" >> questions\n" +
                            "until [ -e answer ]; do sleep 0.02; done\ncat answer\n");
    chmod((*this / "bin/getent").c_str(), 0755);
    setenv("PATH", (*this / "bin:" + search_path).c_str(), 1);
  }
  NodeWithDirectory(const NodeWithDirectory&) = delete;
  NodeWithDirectory& operator=(const NodeWithDirectory&) = delete;
  ~NodeWithDirectory() {
    rig.reset();
    setenv("PATH", search_path.c_str(), 1);
  }

  const std::string search_path = getenv("PATH");
};

TEST_CASE_METHOD(NodeWithDirectory,
                 "a user name from a slow lookup reaches even a job that has ended") {
  const std::string name = "someone.with.a.long.name@ad.example.org";
  start("step_batch", 1, {}, 70'001);
  CHECK(sample_with_facts()("7", "user") == absent);
  end(2);
  const Reading unnamed = rig->sample();
  CHECK(unnamed("7", "uid") == 70'001);
  CHECK(rig->sample().labels().empty());

  replace("answer", name + ":*:70001:100::/:\n");
  const Reading named = sample_when(*rig, [](const Reading& now) { return !now.labels().empty(); });
  CHECK(named("7", "user") == name);
  CHECK(named("7", "end_time") == unnamed("7", "end_time"));

  start("step_batch", 1, {}, 70'001, "job_8");
  CHECK(rig->sample()("8", "user") == name);
  const std::string questions = slurp(*this / "questions");
  CHECK(questions.starts_with("passwd 70001 "));
  CHECK(std::count(questions.begin(), questions.end(), '\n') == 1);
}

TEST_CASE_METHOD(NodeWithDirectory, "a lookup that hangs ends with the sampler") {
  write("questions", "");
  start("step_batch", 1, {}, 70'001);
  REQUIRE(eventually([&] { return slurp(*this / "questions").ends_with('\n'); }));
  const std::string question = slurp(*this / "questions");
  const pid_t child = std::stoi(question.substr(question.rfind(' ')));
  rig.reset();
  CHECK(eventually([&] { return kill(child, 0) != 0; }));
}

TEST_CASE_METHOD(WatchedNode, "runs outlast the sampler, but not a reboot or a damaged file") {
  start("step_0", 100);
  end(300);
  start("step_1", 20, {"SLURM_JOB_NAME=kept"});
  const Value start_time = sample_with_facts()("7", "start_time");
  const std::string as_after_a_crash = slurp(*this / "state");
  set("cpu.stat", "usage_usec 30\n");
  rig.reset();
  const uint64_t closed = now_in_microseconds();

  SECTION("it runs on") {
    if (GENERATE(true, false)) write("state", as_after_a_crash);
    set("cpu.stat", "usage_usec 40\n");
    open();
    const Reading reading = rig->sample();
    CHECK(reading("7", "start_time") == start_time);
    CHECK(reading("7", "cpu_time") == 340);
  }
  SECTION("it ends meanwhile") {
    end(40);
    open();
    const Reading reading = rig->sample();
    CHECK(reading("7", "start_time") == start_time);
    CHECK(reading("7", "end_time").u64() <= closed);
    CHECK(reading("7", "cpu_time") == 330);
    CHECK(reading("7", "user") == "ada");
    open();
    CHECK(rig->sample().labels().empty());
  }
  SECTION("it ends after a crash, which has left old totals") {
    write("state", as_after_a_crash);
    end(40);
    open();
    const Reading reading = rig->sample();
    CHECK(reading("7", "end_time") != absent);
    CHECK(reading("7", "cpu_time") == absent);
  }
  SECTION("the state file is from another boot, or truncated") {
    if (GENERATE(true, false)) {
      write("proc/sys/kernel/random/boot_id", "second\n");
    } else {
      write("state", as_after_a_crash.substr(0, as_after_a_crash.size() - 9));
    }
    open();
    const Reading reading = rig->sample();
    CHECK(reading("7", "start_time") == absent);
    CHECK(reading("7", "cpu_time") == 30);
  }
}

TEST_CASE_METHOD(WatchedNode, "only the last 1,024 jobs that may go on are remembered") {
  for (int job = 1; job <= 1025; ++job) {
    add_v2_job(scope + "job_" + std::to_string(job), 100);
    rig->sample();
    remove(scope + "job_" + std::to_string(job));
  }
  rig->sample();
  for (const char* job : {"job_1", "job_2"}) add_v2_job(scope + job, 5);
  const Reading reading = rig->sample();
  CHECK(reading("1", "cpu_time") == 5);
  CHECK(reading("2", "cpu_time") == 105);
}

struct MeteredNode : WatchedNode {
  static constexpr int64_t range = 262'143'328'850;
  static constexpr int second = 1'000'000;

  MeteredNode() {
    for (const auto& [zone, name] :
         {std::pair(package, "package-0"), std::pair(package + "intel-rapl:0:0/", "core"),
          std::pair(package + "intel-rapl:0:1/", "dram"),
          std::pair(zones + "intel-rapl:1/", "psys")}) {
      write(zone + "name", std::string(name) + "\n");
      write(zone + "max_energy_range_uj", std::to_string(range) + "\n");
    }
    write("proc/meminfo", "MemTotal: 1000 kB\nMemAvailable: 600 kB\n");
    pass(0, 0, 0);
    open();
  }

  /// The package's counter wraps at once.
  void pass(int64_t of_package, int64_t of_memory, int busy_seconds) {
    const std::string now = std::to_string((package_energy += of_package) % range) + "\n";
    for (const std::string& zone :
         {package, package + "intel-rapl:0:0/", zones + "intel-rapl:1/"}) {
      write(zone + "energy_uj", now);
    }
    write(package + "intel-rapl:0:1/energy_uj", std::to_string(memory_energy += of_memory) + "\n");
    busy += busy_seconds * sysconf(_SC_CLK_TCK);
    write("proc/stat",
          "cpu  " + std::to_string(busy) + " 0 0 " + std::to_string(9 * busy) + " 7 0 0 3\n");
  }

  void use(const std::string& job, int cpu_seconds, int kilobytes) {
    set("cpu.stat", "usage_usec " + std::to_string(cpu_seconds * second) + "\n", job);
    set("memory.current", std::to_string(kilobytes * 1024) + "\n", job);
  }

  const std::string zones = "sys/class/powercap/intel-rapl/";
  const std::string package = zones + "intel-rapl:0/";
  int64_t package_energy = range - 100;
  int64_t memory_energy = 0;
  int64_t busy = 0;
};

TEST_CASE_METHOD(MeteredNode, "jobs share energy by CPU time and memory, and never more than all") {
  start("step_batch", 0);
  start("step_batch", 0, {}, 1500, "job_8");
  use("job_7", 4, 100);
  use("job_8", 2, 200);
  pass(8000, 400, 8);
  const Reading first = rig->sample();
  CHECK(first("7", "cpu_energy") == 4000 + 100);
  CHECK(first("8", "cpu_energy") == 2000 + 200);

  // Page cache takes the jobs above the node's memory in use, and their CPU time is read later.
  use("job_7", 4 + 4, 300);
  use("job_8", 2 + 4, 300);
  pass(1000, 600, 4);
  const Reading second_reading = rig->sample();
  CHECK(second_reading("7", "cpu_energy") == 4100 + 500 + 300);
  CHECK(second_reading("8", "cpu_energy") == 2200 + 500 + 300);
  check_steady(*rig);
}

TEST_CASE_METHOD(MeteredNode, "a short job pays only for the energy of its own time") {
  rig->sample();
  pass(5000, 0, 0);
  start("step_batch", 0);
  pass(600, 0, 1);
  end(second);
  pass(5000, 0, 0);
  CHECK(rig->sample()("7", "cpu_energy") == 600);
}

TEST_CASE_METHOD(MeteredNode, "energy is absent while much of a job's work was not metered") {
  rig.reset();
  start("step_batch", 10 * second);
  open();
  use("job_7", 20, 0);
  pass(1000, 0, 10);
  CHECK(rig->sample()("7", "cpu_energy") == absent);
  use("job_7", 100, 0);
  pass(8000, 0, 80);
  CHECK(rig->sample()("7", "cpu_energy") == 9000);
}

}  // namespace
}  // namespace tessera::test
