// A reload changes only what changed, and the collector shows which nodes it has reached.
#include <sys/stat.h>

#include <filesystem>
#include <list>

#include "tests/e2e/site/checks.hpp"

namespace tessera::test {
namespace {

struct Reloaded {
  Reloaded() {
    collector.listen().store("sqlite").store("csv").start();
    node.trial("t", "10ms").forward({collector.address()}).start();
    REQUIRE(collector.takes_samples("t", 5));
    worker = collector.children("tessera-worker").at(0);
  }

  void reload() const {
    REQUIRE(collector.reload().status == 0);
    REQUIRE(collector.takes_samples("t", 10));
  }

  void check_undisturbed() const {
    CHECK(is_alive(worker));
    CHECK(count_of(node.log(), "forward") == 1);
  }

  Scratch site;
  Daemon collector{site, "collector"};
  Daemon node{site, "node"};
  pid_t worker = 0;
};

TEST_CASE_METHOD(Reloaded,
                 "reload: stores change, come and go in place, and each holds every sample") {
  REQUIRE(eventually([&] { return path_exists(collector.path("state/journal/nodes")); }));
  const Words threads = list_directory(fmt::format("/proc/{}/task", worker));
  for (const char* age : {"30d", "31d", "32d"}) {
    collector.config["stores"][0]["options"]["max_age"] = age;
    REQUIRE(collector.reload().status == 0);
  }
  reload();
  // Only the thread of that store is new.
  CHECK(eventually([&] {
    const Words now = list_directory(fmt::format("/proc/{}/task", worker));
    // The first list may hold the short-lived thread that saves the known nodes.
    return now.size() <= threads.size() && std::ranges::count_if(now, [&](const std::string& one) {
                                             return std::ranges::count(threads, one) == 0;
                                           }) == 1;
  }));

  Json::Value csv;
  collector.config["stores"].removeIndex(1, &csv);
  reload();
  CHECK(eventually([&] { return collector.health("sinks", "csv").isNull(); }));
  collector.store("history").config["stores"].append(csv);
  collector.config["journal"]["max_size"] = "1GiB";
  reload();
  CHECK(catches_up(collector, "history"));
  CHECK(collector.health("daemon")["journal_max_size"] == 1 << 30);
  check_undisturbed();

  node.stop();
  collector.stop();
  require_whole(trial_in_sqlite(collector), 1, 35);
  CHECK(trial_in_csv(collector) == trial_in_sqlite(collector));
  CHECK_THAT(run_tessera({"query", "--store", collector.path("history")}).out, has_text("trial"));
}

TEST_CASE_METHOD(Reloaded, "reload: alerts change in place, and what is firing is not told again") {
  const auto kinds = [&] {
    std::string all;
    for (const Json::Value& event : parse_json_lines(
             run_tessera({"query", "events", "--store", collector.database(), "--format", "json"})
                 .out)) {
      if (const std::string kind = event["values"]["kind"].asString(); kind.starts_with("always"))
        all += kind + " ";
    }
    return all;
  };
  collector.config["alerts"] = parse_json(
      R"({"silent_after": "2s", "group_wait": "0s", "rules": [{"name": "always", "schema": "tessera_sinks", "metric": "lag", "at_least": 0, "rows": "csv"}]})");
  reload();
  REQUIRE(eventually([&] { return kinds() == "always "; }));
  collector.config["alerts"]["exempt_nodes"] = "node";
  reload();
  collector.config["alerts"].removeMember("rules");
  reload();
  CHECK(eventually([&] { return count_of(kinds(), "always") == 2; }));
  CHECK(kinds() == "always always_ended ");
  check_undisturbed();
  node.stop();
  CHECK(reaches_state(collector, "producers", "node", "exempt"));
}

TEST_CASE_METHOD(Reloaded,
                 "reload: a node goes to another collector in place, and no sample goes to both") {
  Daemon second(site, "second");
  second.listen().store("csv").start();
  const pid_t own = node.children("tessera-worker").at(0);
  REQUIRE(node.forward({second.address()}).reload().status == 0);
  // Until one has come, the count would include those that went to the first.
  REQUIRE(second.takes_samples("t", 1));
  REQUIRE(second.takes_samples("t", 5));
  CHECK(is_alive(own));
  for (Daemon* daemon : {&node, &second, &collector}) daemon->stop();
  Seqs both = trial_in_csv(collector);
  std::vector<uint64_t>& seqs = both.begin()->second;
  const Seqs later = trial_in_csv(second);
  std::ranges::copy(later.begin()->second, std::back_inserter(seqs));
  require_whole(both, 1, 10);
}

TEST_CASE_METHOD(Reloaded, "reload: a node leaves a collector that hangs, and loses nothing") {
  Daemon second(site, "second");
  second.listen().store("csv").start();
  kill(worker, SIGSTOP);
  const bool has_sent = node.takes_samples("t", 50);
  const int status = node.forward({second.address()}, "1h").reload().status;
  const bool has_moved = second.takes_samples("t", 5);
  kill(worker, SIGCONT);
  REQUIRE((has_sent && status == 0 && has_moved));
  for (Daemon* daemon : {&node, &second, &collector}) daemon->stop();
  CHECK(trial_in_csv(second).begin()->second.front() <=
        trial_in_csv(collector).begin()->second.back() + 1);
}

TEST_CASE_METHOD(Reloaded,
                 "reload: stores that check refuses are refused, and the old ones go on") {
  const Json::Value good = collector.config["stores"];
  const auto refusal = [&] {
    const Outcome outcome = collector.reload();
    CHECK(outcome.status == 2);
    collector.config["stores"] = good;
    return outcome.err;
  };
  collector.config["stores"][1]["options"]["altheader"] = true;
  CHECK_THAT(refusal(), has_text("store csv: ") && has_text("altheader"));
  collector.config["stores"].append(good[0])["name"] = "again";
  CHECK_THAT(refusal(), has_text("would both write"));
  REQUIRE(collector.takes_samples("t", 5));
  CHECK(catches_up(collector, "csv"));
  check_undisturbed();
}

TEST_CASE("reload: a failing store holds up no other change, and its removal says what it lacked") {
  const Scratch site;
  Daemon node(site, "node");
  site.write("node/csv", "a file in the place of the directory");
  node.store("csv").store("sqlite").store("history").trial("t", "10ms").start();
  REQUIRE(reaches_state(node, "sinks", "csv", "failing"));
  REQUIRE(node.takes_samples("t", 5));
  node.config["stores"].resize(2);
  REQUIRE(node.reload().status == 0);
  REQUIRE(eventually([&] { return node.health("sinks", "history").isNull(); }));
  CHECK_THAT(node.log(), !has_text("is removed"));
  node.config["stores"].removeIndex(0, nullptr);
  REQUIRE(node.reload().status == 0);
  CHECK(eventually(
      [&] { return count_of(node.log(), "store csv is removed, and had not taken") == 1; }));
}

bool has_renamed(const Daemon& daemon, const std::string& store) {
  return eventually([&] { return count_of(daemon.log(), "store " + store + " goes on") == 1; });
}

TEST_CASE("reload: a store that is renamed repeats no sample, and loses none") {
  const Scratch site;
  Daemon node(site, "node");
  node.store("csv").store("sqlite").store("history").trial("t", "10ms").start();
  const auto rename = [&](const std::string& suffix) {
    REQUIRE(node.takes_samples("t", 50));
    for (Json::Value& store : node.config["stores"])
      store["name"] = store["plugin"].asString() + suffix;
  };
  // The last name is one whose old cursor the stores still hold.
  for (const std::string suffix : {"_b", "_c", ""}) {
    rename(suffix);
    REQUIRE(node.reload().status == 0);
    for (const char* plugin : {"csv", "sqlite", "history"})
      REQUIRE(has_renamed(node, plugin + suffix));
  }
  rename("_d");
  GENERATE(false, true) ? node.kill() : node.stop();
  REQUIRE(node.start().takes_samples("t", 10));
  for (const char* store : {"csv_d", "sqlite_d", "history_d"}) REQUIRE(catches_up(node, store));
  CHECK(node.tessera({"status"}).status == 0);
  node.stop();
  require_whole(trial_in_sqlite(node), 2, 100);
  CHECK(trial_in_csv(node) == trial_in_sqlite(node));
  const Outcome history =
      run_tessera({"query", "trial", "--store", node.path("history"), "--format", "json"});
  CHECK(parse_json_lines(history.out).size() == csv_lines(node.csv_folder(), "trial").size());
}

TEST_CASE("reload: a store moves by way of another name, and keeps that over a failed start") {
  const Scratch site;
  Daemon node(site, "node");
  REQUIRE(node.store("csv").trial("t", "10ms").start().takes_samples("t", 50));
  node.config["stores"][0]["name"] = "other";
  node.config["stores"][0]["options"]["path"] = node.path("other");
  REQUIRE(node.reload().status == 0);
  REQUIRE(reaches_state(node, "sinks", "other", "working"));
  REQUIRE(node.takes_samples("t", 50));
  REQUIRE(catches_up(node, "other"));
  // The worker saves the cursors after a commit.
  REQUIRE(node.takes_samples("t", 5));
  node.kill();

  // The first name has a cursor of its own, from the first path.
  node.config["stores"][0]["name"] = "csv";
  std::filesystem::rename(node.path("other"), node.path("away"));
  site.write("node/other", "a file in the place of the directory");
  REQUIRE(reaches_state(node.start(), "sinks", "csv", "failing"));
  REQUIRE(node.takes_samples("t", 5));
  node.stop();
  std::filesystem::remove(node.path("other"));
  std::filesystem::rename(node.path("away"), node.path("other"));
  REQUIRE(has_renamed(node.start(), "csv"));
  REQUIRE(node.takes_samples("t", 5));
  node.stop();
  require_whole(trial_seqs(csv_lines(node.path("other"), "trial")), 3, 50);
}

TEST_CASE("reload: a plugin that the worker's user cannot read comes with a new worker") {
  if (geteuid() != 0) SKIP_TEST("changing user needs root");
  const Scratch site;
  chmod(site.path().c_str(), 0755);
  Daemon node(site, "node");
  node.config["user"] = "nobody";
  node.store("csv").config["stores"][0]["options"]["path"] = node.path("state/first");
  node.trial("t", "10ms").start();
  std::filesystem::copy_file(build_path("lib/tessera/csv.so"), site / "private.so");
  chmod((site / "private.so").c_str(), 0700);
  node.config["stores"].append(parse_json(
      fmt::format(R"({{"plugin": "{}", "name": "second", "options": {{"path": "state/second"}}}})",
                  site / "private.so")));
  REQUIRE(node.reload().status == 0);
  CHECK(eventually([&] { return node.health("sinks", "second")["delivered"].asInt() > 0; }));
  CHECK_THAT(node.log(), has_text("needs a new worker"));
}

TEST_CASE(
    "fleet: the collector groups nodes by version, configuration and failing samplers, also behind "
    "a relay") {
  const Scratch site;
  Daemon collector(site, "collector");
  Daemon relay(site, "relay");
  relay.listen().forward({collector.listen().store("csv").start().address()}).start();
  std::list<Daemon> nodes;
  for (const char* name : {"n1", "n2", "n3"}) {
    Daemon& node = nodes.emplace_back(site, name);
    node.config["root"] = node.path("root");
    site.write(std::string(name) + "/root/proc/loadavg",
               nodes.size() == 2 ? "damaged\n" : "0.1 0.2 0.3 1/2 3\n");
    node.sampler("loadavg", R"("plugin": "loadavg", "interval": "50ms")")
        .forward({relay.address()})
        .start();
  }
  const auto digest_of = [](const Daemon& node) {
    const std::string out = node.tessera({"check"}).out;
    return out.substr(out.find("configuration ") + sizeof "configuration", 8);
  };
  const auto shows = [&](const std::string& line) {
    return eventually([&] {
      return count_of(collector.tessera({"fleet", "--format", "csv"}).out, line + "\n") == 1;
    });
  };
  const std::string before = digest_of(nodes.front());
  CHECK(shows("config," + before + ",3,n[1-3]"));
  CHECK(shows("failing,loadavg,1,n2"));
  CHECK(shows("version," + collector.health("daemon")["version"].asString() +
              R"(,5,"collector,n[1-3],relay")"));

  for (Daemon* node : {&nodes.front(), &nodes.back()})
    REQUIRE(
        node->sampler("loadavg", R"("plugin": "loadavg", "interval": "60ms")").reload().status ==
        0);
  CHECK(shows("config," + digest_of(nodes.front()) + R"(,2,"n[1,3]")"));
  CHECK(shows("config," + before + ",1,n2"));
  CHECK_THAT(collector.tessera({"status"}).out, has_text("n[1,3]"));

  const Daemon& failing = *std::next(nodes.begin());
  site.remove("n2/plugins.d/loadavg.json");
  REQUIRE(failing.reload().status == 0);
  REQUIRE(shows("config," + digest_of(failing) + ",1,n2"));
  // The first health sample may come before the host has let the sampler go, and the next in a
  // minute.
  CHECK(eventually(
      [&] {
        const Outcome fleet = collector.tessera({"fleet"});
        return count_of(fleet.out, "n2") > 0 && count_of(fleet.out, "failing") == 0;
      },
      90s));
}

TEST_CASE(
    "fleet: a digest is of what is in effect, and not of its spelling, addresses or secrets") {
  const Scratch site;
  Daemon node(site, "n1");
  const auto digest = [&](const std::string& options, const std::string& host,
                          const std::string& secret) {
    site.write("n1/secret", "secretword=" + secret + "\n");
    chmod(node.path("secret").c_str(), 0600);
    node.config["ldms"] = parse_json(
        fmt::format(R"({{"listen": "{}:411", "auth": "ovis", "secret_file": "secret"}})", host));
    node.config["alerts"]["alertmanager"] = "http://tessera:" + secret + "@127.0.0.1:9093";
    node.sampler("net", R"("plugin": "netdev", "options": {)" + options + "}").write_config();
    const Outcome outcome = node.tessera({"check"});
    REQUIRE(outcome.err.empty());
    return outcome.out.substr(outcome.out.find("configuration ") + sizeof "configuration", 8);
  };
  const std::string first =
      digest(R"("include": "e*", "exclude": "lo")", "127.0.0.1", "first-secret");
  CHECK(digest(R"("exclude": "lo", "include": "e*")", "127.0.0.2", "other-secret") == first);
  CHECK(digest(R"("include": "i*", "exclude": "lo")", "127.0.0.1", "first-secret") != first);
}

TEST_CASE("fleet: check --node takes that node's name for ${HOSTNAME}") {
  const Scratch site;
  Daemon node(site, "node");
  node.config["state_dir"] = site / "of-${HOSTNAME}";
  node.write_config();
  CHECK_THAT(node.tessera({"check", "--node", "nid7"}).out, has_text("of-nid7,"));
}

TEST_CASE(
    "a checkpoint that waits for the disk, of the known nodes, does not hold up a collector") {
  const Scratch site;
  Daemon collector(site, "collector");
  collector.config["alerts"]["enabled"] = false;
  collector.listen().store("csv").start({preload({"held_syncs"}), "HELD_SYNCS=" + site / "held"});
  site.write("held", "");
  Daemon node(site, "node");
  node.trial("t", "10ms").forward({collector.address()}).start();
  const std::string file = collector.path("state/journal/nodes");
  CHECK(eventually([&] { return path_exists(file + ".new"); }));
  CHECK(collector.takes_samples("t", 20));
  site.remove("held");
  CHECK(eventually([&] { return path_exists(file); }));
}

TEST_CASE("a checkpoint that waits for the disk does not hold up the worker") {
  const Scratch site;
  Daemon node(site, "node");
  node.config["journal"]["max_size"] = "4MiB";
  node.trial("t", "1ms")
      .store("csv")
      .start({preload({"held_syncs"}), "HELD_SYNCS=" + site / "held"});
  const auto newest_segment = [&] {
    std::string newest;
    for (const std::string& name : list_directory(node.path("state/journal"))) {
      if (name.ends_with(".segment")) newest = name;
    }
    return newest;
  };
  // In the first segment, when no other can be waiting to be closed.
  REQUIRE(node.takes_samples("t", 1));
  const std::string first = newest_segment();
  site.write("held", "");
  REQUIRE(eventually([&] { return newest_segment() > first; }, 120s));
  CHECK(node.takes_samples("t", 20));
  CHECK(node.health("sinks", "csv")["lag"].asInt() > 1000);
  site.remove("held");
  node.stop();
  require_whole(trial_in_csv(node), 1, 1000);
}

}  // namespace
}  // namespace tessera::test
