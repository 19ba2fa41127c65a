// What an administrator does to a running daemon, and how its processes are set up.
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <filesystem>

#include "core/base/process.hpp"
#include "tests/e2e/site/checks.hpp"

namespace tessera::test {
namespace {

TEST_CASE("a reload adds, changes and removes samplers without disturbing the rest") {
  const Scratch site;
  Daemon node(site, "node");
  node.trial("kept", "20ms").trial("changed", "20ms").trial("removed", "20ms").store("csv").start();
  REQUIRE(node.takes_samples("removed", 2));

  node.trial("changed", "20ms", R"("values": 3)").trial("added", "20ms");
  site.remove("node/plugins.d/removed.json");
  if (GENERATE(true, false)) {
    ::kill(node.pid(), SIGHUP);
  } else {
    CHECK(node.reload().status == 0);
  }
  REQUIRE(node.takes_samples("added", 2));
  CHECK(eventually([&] { return node.latest("changed")["values"].size() == 3; }));
  CHECK(eventually([&] { return node.latest("removed").isNull(); }));

  node.trial("kept", "1s").sampler("typo", "\n\"plugin\": \"meminof\"");
  const Outcome refused = node.reload();
  CHECK(refused.status == 2);
  CHECK_THAT(refused.err, has_text("typo.json:2: plugin: there is no plugin 'meminof'"));
  REQUIRE(node.takes_samples("kept", 40));
  node.stop();
  require_whole(trial_in_csv(node), 5, 40);
}

TEST_CASE("the set of a removed sampler is forgotten, though nobody lists the sets") {
  const Scratch site;
  Daemon node(site, "node");
  REQUIRE(node.trial("kept", "20ms").trial("removed", "20ms").start().takes_samples("removed", 2));
  REQUIRE(node.takes_samples("kept", 1));
  const int sets = node.health("daemon")["sets"].asInt();
  site.remove("node/plugins.d/removed.json");
  REQUIRE(node.reload().status == 0);
  // At a full minute, three health sets join.
  CHECK(eventually([&] { return (sets - node.health("daemon")["sets"].asInt() + 3) % 3 == 1; }));
}

TEST_CASE("a reload finds the library that a store lacked") {
  const Scratch site;
  std::filesystem::create_directory(site / "lib");
  Daemon node(site, "node");
  node.trial("t", "20ms").start({"LD_LIBRARY_PATH=" + site / "lib"});
  node.config["stores"][0]["plugin"] = build_path("tests/lib/libneedy_store.so");
  node.config["stores"][0]["name"] = "needy";
  node.config["stores"][0]["options"]["path"] = site / "stored";
  CHECK_THAT(node.reload().err, has_text("needs a library"));
  std::filesystem::copy(build_path("tests/lib/libneeded.so"), site / "lib");
  CHECK(node.reload().status == 0);
}

TEST_CASE("a pause closes a sampler's descriptors, and outlives a restart") {
  const Scratch site;
  Daemon node(site, "node");
  node.sampler("load", R"("plugin": "loadavg", "interval": "20ms")")
      .trial("totals", "20ms")
      .start();
  REQUIRE(node.takes_samples("load", 1));
  const auto holds_file = [&] {
    const std::string folder = fmt::format("/proc/{}/fd", node.children("tessera-host").at(0));
    return count_of(run({"ls", "-l", folder}).out, "/proc/loadavg") > 0;
  };
  CHECK(holds_file());
  const uint64_t last = pause_sampler(node, "load");
  CHECK_FALSE(holds_file());
  REQUIRE(node.takes_samples("totals", 5));
  CHECK(node.latest_seq("load") == last);
  CHECK(node.tessera({"status"}).status == 0);

  const Json::Value epoch = node.latest("totals")["epoch"];
  pause_sampler(node, "totals");
  CHECK(node.tessera({"ctl", "resume", "totals"}).status == 0);
  REQUIRE(node.takes_samples("totals", 2));
  CHECK(node.latest("totals")["epoch"] == epoch);

  node.kill();
  REQUIRE(reaches_state(node.start(), "samplers", "load", "paused"));
  CHECK_FALSE(holds_file());
  CHECK(node.tessera({"ctl", "resume", "load"}).status == 0);
  CHECK(node.takes_samples("load", 2));
}

TEST_CASE("a pause is confirmed only once the host has carried out every order before it") {
  const Scratch site;
  Daemon node(site, "node");
  REQUIRE(node.trial("t", "20ms").start().takes_samples("t", 1));
  pause_sampler(node, "t");
  const pid_t host = node.children("tessera-host").at(0);
  ::kill(host, SIGSTOP);
  const auto order = [&](const char* verb) {
    return Words{build_path("bin/tessera"), "ctl", verb, "t", "--config", node.path()};
  };
  Process resume(order("resume"));
  REQUIRE(eventually([&] { return slurp(node.path("state/paused")).empty(); }));
  Process pause(order("pause"));
  CHECK(resume.wait().status == 1);
  CHECK(node.tessera({"ls"}).status == 0);
  CHECK(pause.running());
  ::kill(host, SIGCONT);
  CHECK(pause.wait().status == 0);
}

TEST_CASE("a stop while the worker is being replaced loses no sample") {
  const Scratch site;
  Daemon collector(site, "collector");
  collector.listen().store("csv").start();
  Proxy link(collector.address());
  Daemon node(site, "node");
  node.trial("t", "20ms").store("csv").forward({link.address()}).start();
  Daemon clock(site, "clock");
  REQUIRE(clock.trial("t", "100ms").start().takes_samples("t", 1));
  REQUIRE(collector.takes_samples("t", 1));
  link.stall(true);                     // so that the old worker takes its time
  node.config.removeMember("forward");  // which needs a new worker
  REQUIRE(node.reload().status == 0);
  REQUIRE(clock.takes_samples("t", 20));
  const Nanos stopped_at = wall_now();
  node.stop();
  require_whole(trial_in_csv(node), 1, 50);
  CHECK(Nanos(std::stoll(csv_lines(node.csv_folder(), "trial").back()["time_ns"])) >
        stopped_at - 1s);
}

TEST_CASE("commands name the fault in a broken tesserad.json, and closed descriptors do no harm") {
  const Scratch site;
  Daemon node(site, "node");
  node.trial("t", "20ms").write_config();
  Process daemon({"sh", "-c", R"(exec "$0" --config "$1" <&- >&- 2>&-)", build_path("bin/tesserad"),
                  node.path()});
  REQUIRE(node.takes_samples("t", 2));
  CHECK(node.health("samplers", "t")["rounds"].asUInt64() < 10'000);

  const std::string path = node.path("tesserad.json");
  const std::string intact = slurp(path);
  site.replace("node/tesserad.json", "{\n'" + intact.substr(1));
  for (const Outcome& refused : {node.tessera({"ctl", "reload"}), node.tessera({"status"})}) {
    CHECK(refused.status == 2);
    CHECK_THAT(refused.err, has_text(path + ":2: text needs plain double quotes"));
  }
  site.replace("node/tesserad.json", intact);
  CHECK(node.takes_samples("t", 2));
  daemon.signal(SIGTERM);
  CHECK(daemon.wait().status == 0);
}

TEST_CASE("the worker's user can keep a database in state_dir, but cannot be given others' files") {
  if (geteuid() != 0) SKIP_TEST("changing user needs root");
  const Scratch site;
  chmod(site.path().c_str(), 0755);
  Daemon node(site, "node");
  node.config["user"] = "nobody";
  node.trial("t", "20ms").store("sqlite").config["stores"][0]["options"]["path"] =
      "state/metrics.db";
  REQUIRE(node.start().takes_samples("t", 2));
  node.stop();
  CHECK_FALSE(sql(node.path("state/metrics.db"), "SELECT seq FROM trial").empty());

  site.write("victim/file", "");
  site.remove("node/state/journal");
  site.link("node/state/journal", site / "victim");
  REQUIRE(lchown(node.path("state/journal").c_str(), 65534, 65534) == 0);
  CHECK(run({build_path("bin/tesserad"), "--config", node.path()}).status == 1);
  struct stat victim{};
  REQUIRE(stat((site / "victim/file").c_str(), &victim) == 0);
  CHECK(victim.st_uid == 0);
}

TEST_CASE("check refuses a store that the user cannot write, unless the daemon will let them") {
  if (geteuid() != 0) SKIP_TEST("changing user needs root");
  const std::string plugin = GENERATE("csv", "history", "sqlite");
  const Scratch site;
  chmod(site.path().c_str(), 0755);
  Daemon node(site, "node");
  node.config["user"] = "nobody";
  node.trial("t", "20ms").store(plugin);
  const auto check = [&](const std::string& path) {
    node.config["stores"][0]["options"]["path"] = path;
    node.write_config();
    return node.tessera({"check"});
  };
  CHECK(check("state/store").status == 0);

  site.write("disk/other", "");
  const Outcome refused = check(site / "disk/store");
  CHECK(refused.status == 2);
  CHECK_THAT(refused.err, has_text(fmt::format("store {}: user nobody cannot write {}: Permission",
                                               plugin, site / "disk")));

  REQUIRE(chown((site / "disk").c_str(), 65534, 65534) == 0);
  CHECK(check(site / "disk/store").status == 0);
  REQUIRE(node.start().takes_samples("t", 2));
  CHECK(eventually([&] { return node.health("sinks", plugin)["delivered"].asUInt64() > 0; }));
  node.stop();
  REQUIRE(chown((site / "disk/store").c_str(), 0, 0) == 0);
  CHECK_THAT(check(site / "disk/store").err, has_text("cannot write " + (site / "disk/store")));

  const std::string inside = node.path("state/store");
  REQUIRE(chmod(node.path("state").c_str(), 0700) == 0);
  REQUIRE(rename((site / "disk/store").c_str(), inside.c_str()) == 0);
  CHECK_THAT(check(inside).err, has_text("user nobody cannot write " + inside));
  REQUIRE(chown(inside.c_str(), 65534, 65534) == 0);
  CHECK(check(inside).status == 0);
  site.write("node/state/of-root/other", "");
  CHECK_THAT(check("state/of-root/new/store").err,
             has_text("cannot write " + node.path("state/of-root:")));
}

TEST_CASE("check reads a store's credentials as the user") {
  if (geteuid() != 0) SKIP_TEST("changing user needs root");
  if (access(build_path("lib/tessera/remote_write.so").c_str(), F_OK) != 0)
    SKIP_TEST("the remote_write plugin was not built");
  const Scratch site;
  chmod(site.path().c_str(), 0755);
  const std::string credentials = site / "credentials";
  site.write("credentials", "user = tessera\npassword = secret\n");
  chmod(credentials.c_str(), 0600);
  Daemon node(site, "node");
  node.config["user"] = "nobody";
  node.config["stores"][0] = parse_json(
      R"({"plugin": "remote_write", "options": {"url": "https://127.0.0.1:1/api/v1/write"}})");
  node.config["stores"][0]["options"]["credentials_file"] = credentials;
  node.write_config();
  CHECK_THAT(node.tessera({"check"}).err, has_text(credentials + ": Permission denied"));
  REQUIRE(chown(credentials.c_str(), 65534, 65534) == 0);
  CHECK(node.tessera({"check"}).status == 0);
}

TEST_CASE("stepping the clock either way neither drops samples nor causes a burst") {
  const Scratch site;
  site.write("shift", std::string(8, '\0'));
  const Fd shift = open_file(site / "shift", O_WRONLY);
  Daemon collector(site, "collector");
  Daemon node(site, "node");
  const Words environment = {preload({"wall_step"}), "WALL_STEP_FILE=" + (site / "shift")};
  collector.listen().store("csv").start(environment);
  const Nanos start = steady_now();
  node.trial("t", "100ms").forward({collector.address()}).start(environment);
  for (const Nanos step : std::vector<Nanos>{0s, 1h + 30ms, -48h - 70ms, 5ms}) {
    std::string bytes;
    put_word(bytes, step.count());
    write_at(shift.get(), bytes, 0, "shift");
    REQUIRE(collector.takes_samples("t", 5));
    CHECK(collector.latest("t")["stale"] == false);
  }
  CHECK(node.health("samplers", "t")["missed_ticks"].asInt() < 10);
  node.stop();
  const auto most = static_cast<size_t>((steady_now() - start) / 100ms + 3);
  collector.stop();
  const Seqs stored = trial_in_csv(collector);
  require_whole(stored, 1, 20);
  CHECK(stored.begin()->second.size() <= most);
}

TEST_CASE("every process keeps to its CPUs and priority, and the worker drops its privileges") {
  const Scratch site;
  chmod(site.path().c_str(), 0755);
  const std::string cpu = std::to_string(sched_getcpu());
  Daemon node(site, "node");
  node.config["cpu_affinity"] = cpu;
  node.config["nice"] = getpriority(PRIO_PROCESS, 0) + 1;
  if (geteuid() == 0) node.config["user"] = "nobody";
  REQUIRE(node.trial("t", "20ms").start().takes_samples("t", 2));

  std::vector<pid_t> all = node.children();
  all.push_back(node.pid());
  for (const pid_t pid : all) {
    CHECK(process_status(pid, "Cpus_allowed_list") == cpu);
    CHECK(getpriority(PRIO_PROCESS, pid) == node.config["nice"].asInt());
  }
  struct stat control{};
  REQUIRE(stat(node.path("state/control.sock").c_str(), &control) == 0);
  CHECK((control.st_mode & 0777) == 0600);
  if (geteuid() != 0) SKIP_TEST("changing user needs root");

  const pid_t worker = node.children("tessera-worker").at(0);
  CHECK(process_status(worker, "Uid") == "65534\t65534\t65534\t65534");
  CHECK(process_status(worker, "CapEff") == "0000000000000000");
  CHECK(process_status(node.children("tessera-host").at(0), "Uid") == "0\t0\t0\t0");
  node.kill();
  CHECK(eventually([&] { return !is_alive(worker); }));
}

TEST_CASE(
    "a worker that only forwards follows the samplers' CPU, and one that stores is left free") {
  cpu_set_t allowed;
  REQUIRE(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
  if (CPU_COUNT(&allowed) < 2) SKIP_TEST("this machine has no second CPU");
  const Scratch site;
  Daemon node(site, "node");
  REQUIRE(node.trial("t", "20ms").start().takes_samples("t", 1));
  const auto worker_cpus = [&] {
    return process_status(node.children("tessera-worker").at(0), "Cpus_allowed_list");
  };
  for (int cpu = 0, tried = 0; tried < 2; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    ++tried;
    REQUIRE(confine(node.children("tessera-host").at(0), {&cpu, 1}));
    CHECK(eventually([&] { return worker_cpus() == std::to_string(cpu); }));
  }
  node.trial("t", "20ms", "", R"("isolate": true)");
  REQUIRE(node.reload().status == 0);
  CHECK(eventually([&] { return worker_cpus() == process_status(getpid(), "Cpus_allowed_list"); }));

  REQUIRE(node.trial("t", "20ms").store("csv").reload().status == 0);
  REQUIRE(reaches_state(node, "sinks", "csv", "working"));
  REQUIRE(node.takes_samples("t", 20));
  CHECK(worker_cpus() == process_status(getpid(), "Cpus_allowed_list"));
}

}  // namespace
}  // namespace tessera::test
