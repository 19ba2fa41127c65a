// One bad plugin harms no other.
#include <linux/fuse.h>
#include <poll.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "tests/e2e/site/checks.hpp"

namespace tessera::test {
namespace {

std::string fault(const Scratch& site, const std::string& kind) {
  return option("fault", kind) + option("trigger", site / "trigger");
}

/// The times between a set's stored samples, over all its epochs, sorted.
std::vector<Nanos> gaps_in(const Daemon& node, const std::string& set) {
  std::vector<Nanos> gaps;
  std::optional<Nanos> last;
  for (Line& line : csv_lines(node.csv_folder(), "trial")) {
    if (line["set_name"] != set) continue;
    const Nanos time(std::stoll(line["time_ns"]));
    if (last) gaps.push_back(time - *last);
    last = time;
  }
  std::sort(gaps.begin(), gaps.end());
  return gaps;
}

/// A FUSE file system that takes one request and never answers it. The kernel then lets not even
/// SIGKILL end the process that asked.
class DeadMount {
 public:
  explicit DeadMount(std::string path)
      : path_(std::move(path)), device_(open("/dev/fuse", O_RDWR | O_CLOEXEC)) {
    make_directories(path_);
    const std::string options =
        fmt::format("fd={},rootmode=40000,user_id=0,group_id=0", device_.get());
    mounted_ = mount("dead", path_.c_str(), "fuse", 0, options.c_str()) == 0;
    if (!mounted_) return;
    struct {
      fuse_out_header header;
      fuse_init_out init;
    } reply{{sizeof reply, 0, take_request()},
            {.major = FUSE_KERNEL_VERSION, .minor = 23, .max_write = 4096}};
    REQUIRE(write(device_.get(), &reply, sizeof reply) == sizeof reply);
  }
  DeadMount(const DeadMount&) = delete;
  DeadMount& operator=(const DeadMount&) = delete;
  ~DeadMount() {
    abort_requests();
    umount2(path_.c_str(), MNT_DETACH);
  }

  bool mounted() const { return mounted_; }
  void abort_requests() { device_.reset(); }

  uint64_t take_request() const {
    pollfd watched{device_.get(), POLLIN, 0};
    REQUIRE(poll(&watched, 1, 30'000) == 1);
    std::string request(1 << 17, '\0');
    REQUIRE(read(device_.get(), request.data(), request.size()) > 0);
    return ByteReader(request).word<fuse_in_header>().unique;
  }

 private:
  std::string path_;
  Fd device_;
  bool mounted_ = false;
};

TEST_CASE(
    "a plugin that crashes is named and retried alone, and the others miss at most one sample") {
  const Scratch site;
  Daemon node(site, "node");
  node.trial("bad", "1500ms", fault(site, "crash")).trial("good", "1500ms").store("csv").start();
  REQUIRE(node.takes_samples("good", 2));
  site.write("trigger", "");
  REQUIRE(eventually([&] { return node.health("samplers", "bad")["faults"].asInt() >= 2; }));
  const Outcome status = node.tessera({"status"});
  CHECK(status.status == 1);
  CHECK_THAT(status.err, has_text("sampler bad: "));
  CHECK_THAT(node.log(),
             has_text("bad: crashed: its host was killed by signal 6 (Aborted); next try in 1s"));
  CHECK_THAT(node.log(), has_text("next try in 2s"));
  CHECK(node.health("samplers", "bad")["isolated"] == 1);
  CHECK(node.health("samplers", "good")["faults"] == 0);

  site.remove("trigger");
  CHECK(node.takes_samples("bad", 2));
  CHECK(eventually([&] { return node.tessera({"status"}).status == 0; }));
  node.stop();
  CHECK(gaps_in(node, "good").back() < 4200ms);
}

TEST_CASE("a crash in a plugin's own thread is traced by giving each plugin a host") {
  const Scratch site;
  Daemon node(site, "node");
  site.write("trigger", "");
  // A plugin that is inside a call when the thread crashes would be blamed at first.
  node.trial("bad", "300ms", fault(site, "crash_in_thread"));
  node.trial("good", "300ms", "", option("offset", "150ms")).start();
  REQUIRE(eventually([&] { return node.health("samplers", "bad")["faults"].asInt() >= 1; }));
  CHECK(node.takes_samples("good", 2));
  CHECK(node.health("samplers", "good")["faults"] == 0);
}

TEST_CASE("a plugin that hangs costs the others only its timeout, and its values go stale") {
  const Scratch site;
  Daemon node(site, "node");
  node.trial("bad", "100ms", fault(site, "hang"), option("timeout", "1s"));
  node.trial("good", "100ms").store("csv").start();
  REQUIRE(node.takes_samples("bad", 2));
  CHECK(node.latest("bad")["stale"] == false);
  site.write("trigger", "");
  REQUIRE(eventually([&] { return node.latest("bad")["stale"] == true; }));
  REQUIRE(eventually([&] { return node.health("samplers", "bad")["faults"].asInt() >= 2; }));
  CHECK(node.latest("good")["stale"] == false);
  CHECK_THAT(node.log(), has_text("bad: hung: it did not return in 1s"));
  node.stop();
  const std::vector<Nanos> gaps = gaps_in(node, "good");
  CHECK(gaps.back() < 2s);
  CHECK(gaps[gaps.size() - 2] < 1s);
}

TEST_CASE("a hang is found after its timeout, also in a first round or long before the next") {
  const bool in_first_round = GENERATE(true, false);
  CAPTURE(in_first_round);
  const Scratch site;
  REQUIRE(mkfifo((site / "fifo").c_str(), 0600) == 0);
  Daemon node(site, "node");
  node.trial("good", "1h").start();
  if (in_first_round) site.write("trigger", "");
  // It has one round, soon, and then none for an hour.
  const Nanos round = (wall_now() / 1s + 6) * 1s;
  node.trial("bad", "1h", fault(site, "hang") + option("fifo", site / "fifo"),
             option("timeout", "1s") + option("offset", fmt::format("{}s", round % 1h / 1s)));
  REQUIRE(node.reload().status == 0);
  Nanos hangs_at = round;
  if (!in_first_round) {
    REQUIRE(node.takes_samples("bad", 1));
    hangs_at = wall_now();
    REQUIRE(write(open_file(site / "fifo", O_WRONLY).get(), "x", 1) == 1);
  }
  REQUIRE(eventually([&] { return count_of(node.log(), "bad: hung") > 0; }, 25s));
  CHECK(wall_now() - hangs_at < (in_first_round ? 3500ms : 6s));
}

TEST_CASE("a host stuck on a dead mount holds nothing, and is not started again until it exits") {
  if (!enter_private_mounts()) SKIP_TEST("making a mount needs root");
  const Scratch site;
  DeadMount dead(site / "mount");
  if (!dead.mounted()) SKIP_TEST("this machine has no FUSE");
  Daemon node(site, "node");
  node.trial("bad", "100ms", option("trigger", site / "mount/file"), option("timeout", "3s"));
  node.trial("good", "100ms").listen().store("csv").start();
  dead.take_request();
  const pid_t stuck = node.children("--shared").at(0);
  REQUIRE(reaches_state(node, "samplers", "bad", "hung"));
  REQUIRE(node.takes_samples("good", 25));  // well past the first back-off
  CHECK(is_alive(stuck));
  CHECK(node.children("--only").empty());
  CHECK_THAT(node.tessera({"status"}).err,
             has_text(fmt::format("process {} has left the kernel", stuck)));

  SECTION("it is retried once it has") {
    dead.abort_requests();
    CHECK(node.takes_samples("bad", 2));
  }
  SECTION("the daemon stops in time, and the next gets the same directory and port") {
    node.stop();
    site.remove("node/plugins.d/bad.json");
    CHECK(node.start().takes_samples("good", 2));
    CHECK(is_alive(stuck));
  }
}

TEST_CASE("a plugin that leaks is named") {
  const std::string kind = GENERATE("leak", "leak_descriptors");
  const Scratch site;
  rlimit descriptors{512, 512};
  REQUIRE(setrlimit(RLIMIT_NOFILE, &descriptors) == 0);
  Daemon node(site, "node");
  // The good one is large, and the leak begins late.
  const std::string limit = option("max_memory", "96MiB");
  node.trial("good", "50ms", R"("values": 5000)", limit)
      .trial("leaky", "50ms", fault(site, kind), limit)
      .start();
  REQUIRE(node.takes_samples("leaky", 30));
  site.write("trigger", "");
  REQUIRE(eventually([&] { return node.health("samplers", "leaky")["faults"].asInt() >= 1; }));
  CHECK_THAT(node.log(), has_text("leaky: leaking: its host"));
  CHECK(node.takes_samples("good", 2));
  CHECK(node.health("samplers", "good")["isolated"] == 0);
  if (const size_t at = node.log().find("grew to "); at != std::string::npos) {
    CHECK(std::stod(node.log().substr(at + 8)) < 200);  // MiB: it is not left to the next look
  }
}

TEST_CASE("a plugin that holds the others up is shown, and gets a host of its own") {
  const Scratch site;
  Daemon node(site, "node");
  site.write("trigger", "");
  const std::string kind = GENERATE("dawdle", "hang");
  node.trial("good", "100ms")
      .trial("slow", "100ms", fault(site, kind), option("timeout", kind == "hang" ? "1h" : "2s"));
  node.start();
  if (kind == "hang") {
    CHECK(eventually([&] {
      return count_of(node.tessera({"status"}).err,
                      "sampler slow: running: its sample has taken") == 1;
    }));
  } else {
    CHECK(eventually([&] { return node.health("samplers", "slow")["isolated"] == 1; }));
    CHECK(node.health("samplers", "good")["isolated"] == 0);
  }
  node.stop();
}

TEST_CASE("a plugin that crashes as it is loaded stops no other, and later gets its options") {
  const Scratch site;
  Daemon node(site, "node");
  site.write("trigger", "");
  const Words environment = {"TRIAL_CRASHES_ON_LOAD_WHILE=" + (site / "trigger")};
  node.trial("bad", "20ms", R"("values": 3)")
      .sampler("load", R"("plugin": "loadavg", "interval": "20ms")");
  REQUIRE(node.start(environment).takes_samples("load", 2));
  const Outcome check = run_tessera({"check", "--config", node.path()}, environment);
  CHECK(check.status == 1);
  CHECK_THAT(check.out + check.err,
             has_text("crashes when it is loaded: its host was killed by signal"));
  // So that the pause comes at the start of a back-off, and not within a try.
  const auto faults = [&] { return node.health("samplers", "bad")["faults"].asInt(); };
  const int before = std::max(faults(), 1);
  REQUIRE(eventually([&] { return faults() > before; }));

  // Neither order waits for the back-off.
  CHECK_THAT(node.tessera({"ctl", "pause", "bad"}).err, has_text("bad: paused"));
  CHECK(node.tessera({"status"}).status == 0);
  site.remove("trigger");
  CHECK(node.tessera({"ctl", "resume", "bad"}).status == 0);
  REQUIRE(node.takes_samples("bad", 1));
  CHECK(node.latest("bad")["values"].size() == 3);
}

TEST_CASE("errors are logged once and retried with back-off, and nothing is published for them") {
  const std::string kind = GENERATE("error", "unavailable");
  const bool is_error = kind == "error";
  const Scratch site;
  Daemon node(site, "node");
  node.trial("bad", "10ms", fault(site, kind)).trial("good", "10ms").store("csv").start();
  REQUIRE(node.takes_samples("bad", 2));
  site.write("trigger", "");
  REQUIRE(reaches_state(node, "samplers", "bad", is_error ? "failing" : "unavailable"));
  REQUIRE(node.takes_samples("good", 100));
  CHECK(node.tessera({"status"}).status == (is_error ? 1 : 0));
  CHECK(node.health("samplers", "bad")["errors"].asInt() <= (is_error ? 12 : 0));
  CHECK(count_of(node.log(), "bad: ") == 1);

  site.remove("trigger");
  REQUIRE(reaches_state(node, "samplers", "bad", "running"));
  REQUIRE(node.takes_samples("bad", 2));
  node.stop();
  require_whole(trial_in_csv(node), is_error ? 2 : 3, 100);
}

TEST_CASE("isolated samplers share one host while their hardware is absent, and no longer") {
  // A plugin may miss its hardware when it opens, or only when it samples.
  const std::string kind = GENERATE("absent", "unavailable");
  const Scratch site;
  Daemon node(site, "node");
  const Words names = {"a", "b", "c"};
  for (const std::string& name : names) {
    site.write(name, "");
    node.trial(name, "10ms", option("fault", kind) + option("trigger", site / name),
               R"("isolate": true,)");
  }
  node.start();
  const auto host_of = [&](const std::string& name) {
    return node.health("samplers", name)["pid"].asInt();
  };
  REQUIRE(eventually([&] {
    const std::vector<pid_t> hosts = node.children("tessera-host");
    return hosts.size() == 1 && std::ranges::all_of(names, [&](const std::string& name) {
             return host_of(name) == hosts[0];
           });
  }));
  CHECK(node.health("samplers", "b")["state"] == "unavailable");
  CHECK(node.tessera({"status"}).status == 0);

  site.remove("b");
  REQUIRE(eventually([&] { return node.children("--only") == std::vector{host_of("b")}; }));
  REQUIRE(node.takes_samples("b", 5));
  CHECK(node.children("--waiting") == std::vector{host_of("a")});
  CHECK(count_of(node.log(), " a: ") == 1);

  site.remove("a");
  site.remove("c");
  CHECK(eventually(
      [&] { return node.children("--only").size() == 3 && node.children("--waiting").empty(); }));
  CHECK(node.takes_samples("c", 5));
  if (kind == "absent") return;

  // Hardware that was there once may come back, so its sampler keeps its host.
  const pid_t host = host_of("c");
  site.write("c", "");
  REQUIRE(reaches_state(node, "samplers", "c", "unavailable"));
  REQUIRE(node.takes_samples("a", 50));
  CHECK(host_of("c") == host);
}

TEST_CASE(
    "a killed worker costs no sample, a frozen host is replaced, and nothing outlives the daemon") {
  const Scratch site;
  Daemon node(site, "node");
  node.trial("t", "5ms", "", option("timeout", "1s")).store("csv").start();
  for (int round = 0; round < 3; ++round) {
    REQUIRE(node.takes_samples("t", 30));
    ::kill(node.children("tessera-worker").at(0), SIGKILL);
    REQUIRE(eventually([&] { return node.tessera({"ls"}).status == 0; }));
  }
  REQUIRE(node.takes_samples("t", 1));
  const Json::Value epoch = node.latest("t")["epoch"];
  ::kill(node.children("tessera-host").at(0), SIGSTOP);
  REQUIRE(eventually([&] { return node.latest("t")["epoch"] != epoch; }));
  node.stop();
  require_whole(trial_in_csv(node), 2, 90);

  REQUIRE(node.start().takes_samples("t", 1));
  const std::vector<pid_t> children = node.children();
  CHECK(children.size() == 2);
  node.kill();
  CHECK(eventually([&] { return std::none_of(children.begin(), children.end(), is_alive); }));
}

}  // namespace
}  // namespace tessera::test
