#include <list>
#include <random>

#include "tests/e2e/site/checks.hpp"
#include "tests/e2e/site/history.hpp"

namespace tessera::test {
namespace {

/// Three nodes, two relays and a collector, with a proxy in every link.
class Cluster {
 public:
  explicit Cluster(uint32_t seed) : random_(seed) {
    collector().listen().store("sqlite").store("csv").store("history");
    collector().config["journal"]["max_size"] = "8MiB";
    // So little that it keeps finishing the hour.
    collector().config["stores"][2]["options"]["max_size"] = "8MiB";
    collector().start();
    Words relays;
    for (const char* name : {"relay0", "relay1"}) {
      Daemon& relay = daemons_.emplace_back(site_, name);
      relay.listen().forward({proxies_.emplace_back(collector().address()).address()}, "1s");
      relay.config["journal"]["max_size"] = "8MiB";
      relays.push_back(proxies_.emplace_back(relay.start().address()).address());
    }
    for (const char* name : {"node0", "node1", "node2"}) {
      // A store of its own bears witness to what reached the node's journal.
      Daemon& node = daemons_.emplace_back(site_, name).store("csv").forward(relays, "1s");
      node.config["journal"]["max_size"] = "4MiB";
      node.trial("fast", "10ms", R"("values": 8)")
          .trial("alone", "50ms", "", R"("isolate": true)")
          .start();
      std::swap(relays[0], relays[1]);
    }
  }

  Daemon& collector() { return daemons_.front(); }

  /// Faults overlap: a freeze or a stall lasts through the next few.
  void strike() {
    Daemon& daemon = any_of(daemons_);
    std::vector<pid_t> processes = daemon.children();
    const unsigned kind = pick(6);
    if (kind == 0) {
      thaw();
      daemon.kill();
      pause(300ms);
      daemon.start();
    } else if (kind <= 2 && !processes.empty()) {
      thaw();  // so that no id of a frozen process can go to another
      ::kill(any_of(processes), SIGKILL);
    } else if (kind == 3) {
      processes.push_back(daemon.pid());
      ::kill(frozen_.emplace_back(any_of(processes)), SIGSTOP);
    } else if (kind == 4) {
      any_of(proxies_).cut();
    } else {
      any_of(proxies_).stall(true);
    }
    pause(pick(8) == 0 ? 2500ms : 300ms);
    if (pick(3) == 0) heal();
  }

  void heal() {
    thaw();
    for (Proxy& proxy : proxies_) proxy.stall(false);
  }

  /// Lets everything drain, from the nodes up, and returns what the nodes' journals had.
  Seqs finish() {
    Seqs witnessed;
    for (auto daemon = daemons_.rbegin(); &*daemon != &collector(); ++daemon) {
      const bool is_node = !daemon->config.isMember("listen");
      for (const char* set : {"fast", "alone"}) {
        if (is_node)
          REQUIRE(eventually([&] { return daemon->tessera({"ctl", "pause", set}).status == 0; }));
      }
      REQUIRE(eventually([&] { return daemon->health("sinks", "forward")["lag"] == 0; }, 60s));
      CHECK(daemon->health("sinks", "forward")["dropped"] == 0);
      daemon->stop();
      if (is_node) witnessed.merge(trial_in_csv(*daemon));
    }
    for (const char* store : {"csv", "history", "sqlite"}) REQUIRE(catches_up(collector(), store));
    collector().stop();
    return witnessed;
  }

 private:
  unsigned pick(size_t count) { return static_cast<unsigned>(random_() % count); }
  void pause(Nanos most) { std::this_thread::sleep_for(most * pick(100) / 100); }

  template <class List>
  typename List::value_type& any_of(List& list) {
    return *std::next(list.begin(), pick(list.size()));
  }

  void thaw() {
    for (const pid_t pid : std::exchange(frozen_, {})) ::kill(pid, SIGCONT);
  }

  std::mt19937 random_;
  Scratch site_;
  std::list<Proxy> proxies_;
  std::list<Daemon> daemons_ = [this] {
    std::list<Daemon> first;
    first.emplace_back(site_, "collector");
    return first;
  }();
  std::vector<pid_t> frozen_;
};

TEST_CASE("chaos: every sample that reached a node's journal is stored exactly once") {
  const char* chosen = getenv("TESSERA_CHAOS_SEED");
  const auto seed = static_cast<uint32_t>(chosen != nullptr ? std::stoul(chosen) : 4110);
  const int faults = full_run() ? 200 : 25;
  CAPTURE(seed);
  Cluster cluster(seed);
  for (int fault = 0; fault < faults; ++fault) cluster.strike();
  cluster.heal();

  const Seqs witnessed = cluster.finish();
  REQUIRE(witnessed.size() >= 6);
  require_whole(witnessed, witnessed.size(), 500);
  CHECK(bool{trial_in_csv(cluster.collector()) == witnessed});
  CHECK(bool{trial_in_sqlite(cluster.collector()) == witnessed});
  CHECK(bool{trial_in_history(cluster.collector().path("history")) == witnessed});
  size_t samples = 0;
  for (const auto& [identity, seqs] : witnessed) samples += seqs.size();
  fmt::print("chaos: {} faults, {} samples in {} epochs\n", faults, samples, witnessed.size());
}

}  // namespace
}  // namespace tessera::test
