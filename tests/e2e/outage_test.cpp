// Outages are replayed, and what cannot be kept is counted exactly.
#include <sys/mount.h>
#include <sys/stat.h>

#include <filesystem>
#include <list>
#include <set>
#include <sstream>

#include "tests/e2e/site/checks.hpp"

namespace tessera::test {
namespace {

std::vector<std::string> segments_of(const Daemon& daemon) {
  std::vector<std::string> paths;
  for (const std::string& name : list_directory(daemon.path("state/journal"))) {
    if (name.ends_with(".segment")) paths.push_back(daemon.path("state/journal/" + name));
  }
  return paths;
}

bool has_taken(const Daemon& daemon, const std::string& set, uint64_t seq) {
  return eventually([&] { return daemon.latest_seq(set) >= seq; }, 90s);
}

TEST_CASE("a collector that is away for 5 s ends with every sample exactly once") {
  const bool killed = GENERATE(false, true);
  const Scratch site;
  Daemon collector(site, "collector");
  collector.listen().store("sqlite").store("csv").start();
  Daemon node(site, "node");
  node.trial("t", "100ms").forward({collector.address()}).start();
  REQUIRE(collector.takes_samples("t", 5));
  killed ? collector.kill() : collector.stop();
  REQUIRE(node.takes_samples("t", 50));
  const Outcome status = node.tessera({"status"});
  CHECK(status.status == 1);
  CHECK_THAT(status.err,
             has_text("sink forward: failing: cannot forward to " + collector.address()));

  REQUIRE(has_taken(collector.start(), "t", node.latest_seq("t") + 3));
  const uint64_t last = pause_sampler(node, "t");
  node.stop();
  collector.stop();
  require_whole(trial_in_csv(collector), 1, last);
  CHECK(trial_in_sqlite(collector) == trial_in_csv(collector));
}

TEST_CASE("a relay that holds acknowledged samples returns late, or wiped") {
  const Scratch site;
  Daemon collector(site, "collector");
  collector.listen().store("csv").start();
  Proxy uplink(collector.address());
  Daemon first(site, "first");
  Daemon second(site, "second");
  Daemon deeper(site, "deeper");
  first.listen().forward({uplink.address()}, "4s").start();
  deeper.listen().forward({collector.address()}).start();
  second.listen().forward({deeper.address()}).start();
  Daemon node(site, "node");
  node.trial("t", "10ms").forward({first.address(), second.address()}, "2s").start();

  REQUIRE(collector.takes_samples("t", 10));
  const uint64_t delivered = pause_sampler(node, "t");
  REQUIRE(has_taken(collector, "t", delivered));
  uplink.stall(true);
  node.tessera({"ctl", "resume", "t"});
  REQUIRE(node.takes_samples("t", 30));
  const uint64_t held = pause_sampler(node, "t");
  REQUIRE(eventually([&] { return node.health("sinks", "forward")["lag"] == 0; }));
  first.kill();
  uplink.cut();
  node.tessera({"ctl", "resume", "t"});
  REQUIRE(has_taken(collector, "t", held + 10));
  const uint64_t last = pause_sampler(node, "t");
  node.stop();
  REQUIRE(has_taken(collector, "t", last));

  // The node's health sets may have taken the same way, at the turn of a minute.
  const auto missing = [&] { return collector.health("producers", "node")["missing"].asUInt64(); };
  const auto health_missing = [&] {
    uint64_t count = 0;
    for (const char* schema :
         {"tessera_daemon", "tessera_samplers", "tessera_sinks", "tessera_producers"}) {
      const std::vector<Line> lines = csv_lines(collector.csv_folder(), schema, true);
      std::set<uint64_t> seqs;
      for (Line line : lines) {
        if (line["producer"] == "node") seqs.insert(std::stoull(line["seq"]));
      }
      if (!seqs.empty()) count += *seqs.rbegin() - seqs.size();
    }
    return count;
  };
  CHECK(eventually([&] { return missing() == held - delivered + health_missing(); }));
  CHECK_THAT(collector.tessera({"status"}).err, has_text("samples are missing"));

  const bool wiped = GENERATE(false, true);
  if (wiped) site.remove("first/state");
  uplink.stall(false);
  REQUIRE(catches_up(first.start(), "forward"));
  CHECK(collector.latest_seq("t") == last);
  collector.stop();
  collector.start();
  CHECK(missing() == (wiped ? held - delivered + health_missing() : 0));
  std::vector<uint64_t> wanted = up_to(last);
  if (wiped) std::erase_if(wanted, [&](uint64_t seq) { return seq > delivered && seq <= held; });
  CHECK(trial_in_csv(collector).begin()->second == wanted);
}

TEST_CASE("a node passes a name that does not resolve and a half-dead link, and later goes back") {
  const Scratch site;
  Daemon first(site, "first");
  Daemon second(site, "second");
  first.listen().store("csv").start();
  second.listen().store("csv").start();
  Proxy link(first.address());
  Daemon node(site, "node");
  // No name can have a label this long, so the resolver gives up without asking any server.
  const std::string nowhere = std::string(70, 'x') + ".invalid:4110";
  node.trial("t", "20ms").forward({nowhere, link.address(), second.address()}, "1s").start();
  REQUIRE(first.takes_samples("t", 2));
  CHECK_THAT(node.log(), has_text("cannot resolve the name"));

  link.stall(true);
  REQUIRE(second.takes_samples("t", 2));
  CHECK_THAT(node.log(), has_text("no answer in 1s"));
  link.cut();
  link.stall(false);
  REQUIRE(has_taken(first, "t", node.latest_seq("t")));
  const uint64_t last = pause_sampler(node, "t");
  for (Daemon* daemon : {&node, &first, &second}) daemon->stop();

  std::set<uint64_t> all;
  for (const Daemon* collector : {&first, &second}) {
    const std::vector<uint64_t> seqs = trial_in_csv(*collector).begin()->second;
    all.insert(seqs.begin(), seqs.end());
  }
  CHECK(all.size() == last);
}

TEST_CASE("nodes spread over equal collectors, and do not all return in the same instant") {
  const Scratch site;
  Daemon first(site, "first");
  Daemon second(site, "second");
  first.listen().store("csv").start();
  second.listen().store("csv").start();
  std::list<Daemon> nodes;
  for (int i = 0; i < 10; ++i) {
    Daemon& node = nodes.emplace_back(site, fmt::format("nid{:05}", 2 * i));
    node.forward({first.address(), second.address()}).config["forward"]["spread"] = true;
    node.start();
  }
  const auto connected = [](const Daemon& collector) {
    for (const Json::Value& set :
         parse_json_lines(collector.tessera({"status", "--format", "json"}).out)) {
      if (set["set"] == "tessera_peers") return set["rows"].size();
    }
    return 0U;
  };
  REQUIRE(eventually([&] { return connected(first) + connected(second) == 10; }));
  CHECK(connected(first) >= 2);
  CHECK(connected(second) >= 2);

  Daemon clock(site, "clock");
  clock.trial("t", "100ms").start();
  first.stop();
  second.stop();
  REQUIRE(clock.takes_samples("t", 50));
  first.start();
  REQUIRE(eventually([&] { return connected(first) > 0; }));
  const Nanos first_back = steady_now();
  REQUIRE(eventually([&] { return connected(first) == 10; }));
  CHECK(steady_now() - first_back > 500ms);
}

TEST_CASE("a backlog larger than the collector's journal arrives whole, and delays no live data") {
  const bool through_relay = GENERATE(false, true);
  const Scratch site;
  Daemon collector(site, "collector");
  collector.listen().store("slow").config["stores"][0]["options"]["cost"] = "1ms";
  // The larger journal could take the whole backlog at once, in front of the live data.
  collector.config["journal"]["max_size"] = through_relay ? "64MiB" : "512KiB";
  Daemon relay(site, "relay");
  relay.listen().forward({collector.address()});
  const std::string upstream = through_relay ? relay.address() : collector.address();
  Daemon behind(site, "behind");
  for (const char* set : {"a", "b", "c", "d"}) behind.trial(set, "1ms", R"("values": 50)");
  REQUIRE(has_taken(behind.forward({upstream}).start(), "a", 2500));
  uint64_t backlog = 0;
  for (const char* set : {"a", "b", "c", "d"}) backlog += pause_sampler(behind, set);
  behind.stop();

  collector.start();
  relay.start();
  Daemon live(site, "live");
  REQUIRE(live.trial("t", "100ms").forward({upstream}).start().takes_samples("t", 1));
  behind.start();
  REQUIRE(eventually([&] { return count_of(slurp(collector.path("slow")), "behind ") >= backlog; },
                     120s));
  live.stop();
  relay.stop();
  CHECK(collector.health("sinks", "slow")["dropped"] == 0);
  collector.stop();

  std::istringstream lines(slurp(collector.path("slow")));
  std::map<std::string, uint64_t> counts;
  std::map<std::string, int64_t> latest_ms;
  std::string producer;
  for (int64_t seq = 0, late = 0; lines >> producer >> seq >> late; ++counts[producer]) {
    latest_ms[producer] = std::max(latest_ms[producer], late);
  }
  CHECK(counts["behind"] == backlog);
  CHECK(counts["live"] > 50);
  CHECK(latest_ms["live"] < 5000);
}

TEST_CASE("a store that cannot write lags and catches up, and the other goes on") {
  const std::string trouble = GENERATE("locked database", "unwritable directory", "full disk");
  CAPTURE(trouble);
  const Scratch site;
  chmod(site.path().c_str(), 0755);
  Daemon node(site, "node");
  for (const std::string& folder : {node.csv_folder(), node.path("out")}) {
    make_directories(folder);
    chmod(folder.c_str(), 0777);
  }
  const auto unmount = [](const std::string* path) { umount2(path->c_str(), MNT_DETACH); };
  const std::string disk = node.csv_folder();
  const std::unique_ptr<const std::string, decltype(unmount)> mounted(&disk, unmount);
  if (trouble == "full disk" &&
      (!enter_private_mounts() || mount("small", disk.c_str(), "tmpfs", 0, "size=2m") != 0)) {
    SKIP_TEST("making a small disk needs root");
  }
  if (geteuid() == 0) node.config["user"] = "nobody";
  REQUIRE(node.trial("t", "10ms").store("sqlite").store("csv").start().takes_samples("t", 10));
  REQUIRE(catches_up(node, "sqlite"));

  const bool in_sqlite = trouble == "locked database";
  std::optional<DatabaseLock> lock;
  if (in_sqlite) lock.emplace(node.database());
  if (trouble == "unwritable directory") chmod(disk.c_str(), 0555);
  if (trouble == "full disk")
    CHECK_THROWS(site.write("node/csv/filler", std::string(3 << 20, 'x')));
  const std::string troubled = in_sqlite ? "sqlite" : "csv";
  const std::string other = in_sqlite ? "csv" : "sqlite";
  REQUIRE(reaches_state(node, "sinks", troubled, "failing"));
  REQUIRE(node.takes_samples("t", 100));
  CHECK(catches_up(node, other));
  CHECK(node.health("sinks", troubled)["lag"].asInt() >= 100);
  CHECK_THAT(node.tessera({"status"}).err, has_text("sink " + troubled + ": failing: "));

  lock.reset();
  chmod(disk.c_str(), 0777);
  site.remove("node/csv/filler");
  CHECK(catches_up(node, troubled));
  CHECK(node.tessera({"status"}).status == 0);
  node.stop();
  require_whole(trial_in_csv(node), 1, 110);
  CHECK(trial_in_sqlite(node) == trial_in_csv(node));
}

TEST_CASE("a collector whose journal's disk is full acknowledges nothing that it lacks") {
  const Scratch site;
  Daemon collector(site, "collector");
  const std::string disk = collector.path("state");
  make_directories(disk);
  if (!enter_private_mounts() || mount("small", disk.c_str(), "tmpfs", 0, "size=2m") != 0) {
    SKIP_TEST("making a small disk needs root");
  }
  collector.listen().store("csv").start();
  Daemon node(site, "node");
  node.trial("t", "5ms").forward({collector.address()}, "2s").start();
  REQUIRE(collector.takes_samples("t", 10));
  CHECK_THROWS(site.write("collector/state/filler", std::string(3 << 20, 'x')));
  CHECK(
      eventually([&] { return count_of(collector.tessera({"status"}).err, "No space left") > 0; }));
  CHECK(node.takes_samples("t", 300));
  collector.kill();
  collector.start();
  site.remove("collector/state/filler");
  const uint64_t last = pause_sampler(node, "t");
  CHECK(has_taken(collector, "t", last));
  collector.stop();
  umount2(disk.c_str(), MNT_DETACH);
  require_whole(trial_in_csv(collector), 1, last);
}

TEST_CASE("a restart does not withdraw the warning that a csv store's disk is filling") {
  const Scratch site;
  Daemon node(site, "node");
  const std::string disk = node.csv_folder();
  make_directories(disk);
  if (!enter_private_mounts() || mount("small", disk.c_str(), "tmpfs", 0, "size=32m") != 0) {
    SKIP_TEST("making a small disk needs root");
  }
  node.store("csv").trial("t", "20ms", R"("values": 300)").start();
  std::string name = "csv";
  Json::Value store;
  const auto has_stored = [&] {
    store = node.health("sinks", name);
    return store["delivered"].asUInt64() > 0;
  };
  // Well within how far a forecast of this age looks ahead.
  const auto is_filling = [&, start = steady_now()] {
    return has_stored() && store["full_in"].isNumeric() &&
           store["full_in"].asDouble() < 8 * to_seconds(steady_now() - start);
  };
  REQUIRE(eventually(is_filling, 90s));
  node.stop();
  node.start();
  REQUIRE(eventually(has_stored));
  CHECK(store["full_in"].isNumeric());

  name = "renamed";
  node.config["stores"][0]["name"] = name;
  REQUIRE(node.reload().status == 0);
  node.stop();
  node.start();
  REQUIRE(eventually(has_stored));
  CHECK(store["full_in"].isNumeric());
  node.stop();
  umount2(disk.c_str(), MNT_DETACH);
}

TEST_CASE("samples that a full ring refuses are counted, though no later one shows the gap") {
  const Scratch site;
  Daemon node(site, "node");
  REQUIRE(node.trial("t", "1ms", R"("values": 16000)").start().takes_samples("t", 1));
  const pid_t worker = node.children("tessera-worker").at(0);
  const pid_t host = node.children("tessera-host").at(0);
  ::kill(worker, SIGSTOP);
  const bool filled =
      eventually([&] { return std::stoi(process_status(host, "RssShmem")) > 31 << 10; });
  // All of its pages may have been used without its being full. It holds some 260 samples.
  const int rounds = std::stoi(process_status(host, "voluntary_ctxt_switches"));
  CHECK(eventually(
      [&] { return std::stoi(process_status(host, "voluntary_ctxt_switches")) > rounds + 300; }));
  ::kill(worker, SIGCONT);
  REQUIRE(filled);
  CHECK(node.health("samplers", "t")["dropped"].asInt() > 0);
}

/// An environment in which a daemon's only health samples are those of its first second.
Words clock_at_start_of_minute(const Scratch& site) {
  std::string shift;
  put_word(shift, (-(wall_now() % 1min)).count());
  site.write("shift", shift);
  return {preload({"wall_step"}), "WALL_STEP_FILE=" + (site / "shift")};
}

TEST_CASE("with a damaged journal the daemon starts, keeps what is whole and reports the rest") {
  const std::string damage = GENERATE("truncated", "overwritten");
  const Scratch site;
  Daemon collector(site, "collector");
  collector.listen().store("csv");
  Daemon node(site, "node");
  const Words clock = clock_at_start_of_minute(site);
  node.trial("t", "10ms").forward({collector.address()}).start(clock);
  REQUIRE(node.takes_samples("t", 100));
  const uint64_t last = pause_sampler(node, "t");
  node.stop();
  const std::string segment = segments_of(node).at(0);
  const uint64_t middle = std::filesystem::file_size(segment) / 2;
  if (damage == "truncated") {
    std::filesystem::resize_file(segment, middle);
  } else {
    write_at(open_file(segment, O_WRONLY).get(), "damage", middle, segment);
  }

  collector.start();
  node.start(clock);
  REQUIRE(eventually([&] { return node.health("sinks", "forward")["dropped"].asInt() > 0; }));
  const uint64_t dropped = node.health("sinks", "forward")["dropped"].asUInt64();
  CHECK(node.tessera({"status"}).status == 1);
  CHECK_THAT(node.log(), has_text(segment));
  node.stop();
  collector.stop();
  const Seqs stored = trial_in_csv(collector);
  require_whole(stored, 1, 1);
  // Up to four health samples may have been in the damaged part, too.
  CHECK(stored.begin()->second.size() + dropped - last <= 4);
}

TEST_CASE(
    "an outage longer than the journal holds loses only the oldest samples, counted exactly") {
  const Scratch site;
  Daemon collector(site, "collector");
  collector.listen().store("csv");
  Daemon node(site, "node");
  node.config["journal"]["max_size"] = "128KiB";
  // An eviction before the first health samples would add an event to what is dropped.
  site.write("absent", "");
  node.trial("t", "2ms",
             option("fault", "absent") + option("trigger", site / "absent") + R"("values": 20)");
  node.forward({collector.address()}, "2s").start(clock_at_start_of_minute(site));
  REQUIRE(eventually([&] { return !node.latest("tessera_daemon").isNull(); }));
  site.remove("absent");
  REQUIRE(has_taken(node, "t", 2500));
  const uint64_t last = pause_sampler(node, "t");
  CHECK(node.health("daemon")["journal_size"].asInt() <= 128 << 10);
  CHECK(node.health("daemon")["journal_endurance"].isNumeric());

  collector.start();
  REQUIRE(catches_up(node, "forward"));
  const uint64_t dropped = node.health("sinks", "forward")["dropped"].asUInt64();
  CHECK(dropped > 1000);
  CHECK(last - dropped > 300);
  CHECK(collector.health("producers", "node")["lost"].asUInt64() == dropped);
  CHECK(collector.health("producers", "node")["missing"] == 0);
  CHECK(collector.tessera({"status"}).status == 1);
  collector.stop();
  const size_t health = count_of(node.tessera({"ls", "tessera_*", "--format", "json"}).out, "\n");
  CHECK(trial_in_csv(collector).begin()->second == up_to(last, dropped - health + 1));
}

TEST_CASE("two nodes that claim one name are reported, and a restart is not") {
  const Scratch site;
  Daemon collector(site, "collector");
  collector.listen().store("csv").start();
  Daemon one(site, "one");
  one.trial("t", "50ms").forward({collector.address()}).start();
  for (int round = 0; round < 3; ++round) {
    REQUIRE(collector.takes_samples("t", 3));
    one.kill();
    one.start();
  }
  CHECK(collector.health("producers", "one")["name_clash"] == 0);

  Daemon twin(site, "twin");
  twin.config["producer"] = "one";
  twin.trial("t", "50ms").forward({collector.address()}).start();
  CHECK(eventually([&] {
    return count_of(collector.tessera({"status"}).err, "node one: two daemons publish") == 1;
  }));
}

TEST_CASE("a collector that stores nothing is not well") {
  const Scratch site;
  Daemon collector(site, "collector");
  const Outcome status = collector.listen().start().tessera({"status"});
  CHECK(status.status == 1);
  CHECK_THAT(status.err, has_text("neither stores nor forwards"));
}

TEST_CASE("a store's lag counts the samples that a slow disk has not synced yet") {
  const Scratch site;
  Daemon node(site, "node");
  node.trial("t", "10ms")
      .store("csv")
      .start({preload({"held_syncs"}), "HELD_SYNCS=" + (site / "held")});
  REQUIRE(catches_up(node, "csv"));
  site.write("held", "");
  REQUIRE(node.takes_samples("t", 200));
  CHECK(node.health("sinks", "csv")["lag"].asInt() >= 200);
  site.remove("held");
  CHECK(catches_up(node, "csv"));
}

}  // namespace
}  // namespace tessera::test
