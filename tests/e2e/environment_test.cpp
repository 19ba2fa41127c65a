// A daemon whose limits are too tight, or whose state is taken away, says so or carries on.
#include <sys/mount.h>
#include <sys/stat.h>

#include <filesystem>

#include "tests/e2e/site/checks.hpp"

namespace tessera::test {
namespace {

Outcome run_daemon_under(const Daemon& daemon, const std::string& limit) {
  daemon.write_config();
  return run({"prlimit", limit, build_path("bin/tesserad"), "--config", daemon.path()});
}

TEST_CASE("a daemon with too few open files refuses to start, and check blames no plugin") {
  const Scratch site;
  Daemon node(site, "node");
  node.trial("t", "100ms").store("csv");
  const Outcome refusal = run_daemon_under(node, "--nofile=12");
  CHECK(refusal.status == 1);
  CHECK(refusal.err ==
        "tesserad: ulimit -n allows 12 open files, and the daemon needs at least 64\n");
  const Outcome help = run({"prlimit", "--nofile=32", build_path("bin/tesserad"), "--help"});
  CHECK(help.status == 0);
  CHECK_THAT(help.out, has_text("tesserad [--config DIR]"));

#ifdef __SANITIZE_ADDRESS__
  SKIP_TEST("a program needs descriptors of its own under a sanitizer");
#endif
  for (int limit = 5; limit <= 12; ++limit) {
    const Outcome check = run({"prlimit", fmt::format("--nofile={}", limit),
                               build_path("bin/tessera"), "check", "--config", node.path()});
    CAPTURE(limit, check.err);
    CHECK((check.status == 0 || count_of(check.err, "Too many open files") > 0));
    CHECK_THAT(check.err, !has_text("crashes") && !has_text("needs a library"));
  }
}

TEST_CASE("a daemon with too little address space refuses to start, and names the limit") {
#ifdef __SANITIZE_ADDRESS__
  SKIP_TEST("the address space cannot be limited under a sanitizer");
#endif
  const Scratch site;
  Daemon node(site, "node");
  // The worker maps a ring of 32 MiB for each.
  for (const char* name : {"a", "b", "c", "d", "e"})
    node.trial(name, "100ms", "", R"("isolate": true)");
  const Outcome refusal = run_daemon_under(node.store("csv"), "--as=157286400");
  CHECK(refusal.status == 1);
  CHECK_THAT(refusal.err, has_text("the worker could not start: ") &&
                              has_text("ulimit -v allows 150MiB of address space"));
}

TEST_CASE("while one worker after another fails, status answers with the cause") {
  const Scratch site;
  Daemon node(site, "node");
  node.trial("t", "100ms").store("slow").config["stores"][0]["options"]["exits_while"] =
      site / "trigger";
  REQUIRE(node.start().takes_samples("t", 1));
  site.write("trigger", "");
  REQUIRE(eventually([&] { return count_of(node.log(), "the worker exited with status 3") >= 4; }));
  const Outcome status = node.tessera({"status"});
  CHECK(status.status == 1);
  CHECK(eventually([&] {
    return count_of(node.tessera({"status"}).err, "in a row; the last one exited with status 3") >
           0;
  }));
  site.remove("trigger");
  CHECK(node.takes_samples("t", 3));
  CHECK_THAT(node.tessera({"status"}).err, has_text("the worker has failed"));
}

TEST_CASE("a collector that locks peers out for want of open files is not well") {
  const Scratch site;
  Daemon collector(site, "collector");
  collector.config["security"] = parse_json(R"({"insecure": true})");
  collector.wrapper = {"prlimit", "--nofile=256"};
  collector.listen().store("sqlite").start();
  std::vector<Fd> peers;
  const auto connect_up_to = [&](size_t count) {
    while (peers.size() < count)
      peers.push_back(greet(collector.address(), fmt::format("n{}", peers.size())));
  };
  connect_up_to(150);
  REQUIRE(eventually([&] { return collector.health("peers", "n149").isObject(); }));
  CHECK(collector.tessera({"status"}).status == 0);
  connect_up_to(300);
  CHECK(eventually([&] {
    return count_of(collector.tessera({"status"}).err,
                    "peers are locked out: ulimit -n allows 256 open files") == 1;
  }));
}

TEST_CASE("a state directory that is removed under a collector comes back, and nothing is lost") {
  const std::string removed = GENERATE("state", "state/journal", "state/control.sock");
  const bool stops_at_once = GENERATE(false, true);
  CAPTURE(removed, stops_at_once);
  const Scratch site;
  chmod(site.path().c_str(), 0755);
  Daemon collector(site, "collector");
  for (const std::string& folder : {collector.csv_folder(), collector.path("out")}) {
    std::filesystem::create_directories(folder);
    chmod(folder.c_str(), 0777);
  }
  if (geteuid() == 0) collector.config["user"] = "nobody";
  collector.config["journal"]["max_size"] = "1MiB";
  collector.listen().store("csv").store("sqlite").start();
  Daemon node(site, "node");
  node.trial("t", "10ms", R"("values": 20)").forward({collector.address()}, "1s").start();
  REQUIRE(collector.takes_samples("t", 100));

  std::error_code being_written;
  // Otherwise the removal could go on until the worker that holds the journal has been replaced.
  const pid_t worker = collector.children("tessera-worker").at(0);
  ::kill(worker, SIGSTOP);
  std::filesystem::remove_all(collector.path(removed), being_written);
  ::kill(worker, SIGCONT);
  if (stops_at_once) collector.stop();
  if (stops_at_once) collector.start();
  REQUIRE(eventually([&] { return collector.latest_seq("t") > 0; }));
  REQUIRE(collector.takes_samples("t", 100));
  CHECK(catches_up(collector, "csv"));
  collector.stop();
  REQUIRE(collector.start().takes_samples("t", 10));
  const Outcome status = collector.tessera({"status"});
  CHECK(status.err.empty());
  const uint64_t last = pause_sampler(node, "t");
  node.stop();
  collector.stop();
  require_whole(trial_in_csv(collector), 1, last);
  CHECK(trial_in_sqlite(collector) == trial_in_csv(collector));
}

TEST_CASE("a daemon that may not make its state directory again delivers what it has, and ends") {
  const Scratch site;
  Daemon node(site, "node");
  const std::string disk = node.path("run");
  std::filesystem::create_directories(disk);
  if (!enter_private_mounts() || mount("small", disk.c_str(), "tmpfs", 0, "size=8m") != 0) {
    SKIP_TEST("making a small disk needs root");
  }
  node.config["state_dir"] = disk + "/state";
  // By then its directories have stopped changing, and a mount above them leaves no trace there.
  REQUIRE(node.trial("t", "10ms").store("sqlite").start().takes_samples("t", 600));
  const uint64_t last = node.latest_seq("t");
  // This is what the unit's sandbox is left with.
  REQUIRE(mount("empty", disk.c_str(), "tmpfs", MS_RDONLY, nullptr) == 0);
  CHECK(eventually([&] { return !is_alive(node.pid()); }));
  CHECK_THAT(node.log(), has_text("state_dir was removed, and cannot be made again"));
  require_whole(trial_in_sqlite(node), 1, last);
  for (int mounts = 2; mounts > 0; --mounts) umount2(disk.c_str(), MNT_DETACH);
}

TEST_CASE("a node whose state directory is removed keeps its unsent samples, and its lock") {
  const Scratch site;
  Daemon collector(site, "collector");
  collector.listen().store("csv");
  Daemon node(site, "node");
  node.trial("t", "10ms").trial("idle", "1s").forward({collector.address()}).start();
  pause_sampler(node, "idle");
  REQUIRE(node.takes_samples("t", 50));
  // The segments of an earlier worker count too.
  node.config["journal"]["max_size"] = "32MiB";
  REQUIRE(node.reload().status == 0);
  REQUIRE(node.takes_samples("t", 20));
  std::error_code being_written;
  std::filesystem::remove_all(node.path("state"), being_written);
  REQUIRE(eventually([&] { return node.latest_seq("t") > 0; }));
  CHECK_THAT(run({build_path("bin/tesserad"), "--config", node.path()}).err,
             has_text("another daemon is running"));
  const uint64_t last = pause_sampler(node, "t");
  node.stop();

  collector.start();
  CHECK(reaches_state(node.start(), "samplers", "idle", "paused"));
  REQUIRE(eventually([&] { return collector.latest_seq("t") == last; }));
  collector.stop();
  Seqs stored = trial_in_csv(collector);
  std::erase_if(stored, [](const auto& entry) { return entry.first.starts_with("node/idle/"); });
  require_whole(stored, 1, last);
}

}  // namespace
}  // namespace tessera::test
