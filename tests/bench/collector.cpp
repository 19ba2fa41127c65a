// Collectors and relays under simulated nodes.
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>
#include <list>

#include "core/base/text.hpp"
#include "tests/bench/bench.hpp"
#include "tests/bench/simulated_nodes.hpp"
#include "tests/e2e/site/ldmsd.hpp"
#include "tests/e2e/site/stored.hpp"

namespace tessera::test {
namespace {

constexpr int warm_up_seconds = 6;

Daemon& without_tls(Daemon& daemon) {
  daemon.show_log = false;
  daemon.config["security"] = parse_json(R"({"insecure": true})");
  return daemon;
}

void send_rounds(std::vector<SimulatedNodes>& senders, int rounds) {
  // Aligned to the wall clock as they are, real nodes too all send at once.
  Nanos due = wall_now() / 1s * 1s;
  for (int round = 0; round < rounds; ++round) {
    std::this_thread::sleep_for((due += 1s) - wall_now());
    for (SimulatedNodes& sender : senders) sender.send_round(wall_now());
  }
  std::this_thread::sleep_for(due + 950ms - wall_now());
}

void drain(const Daemon& daemon, const std::string& sink, uint64_t samples) {
  const auto done = [&] {
    std::this_thread::sleep_for(500ms);
    const Json::Value state = daemon.health("sinks", sink);
    return state["delivered"].asUInt64() >= samples && state["lag"] == 0;
  };
  if (!eventually(done, 15min))
    fail("{} did not get all {} samples: {}", sink, samples, daemon.log());
}

/// For 10,000 meminfo sets over ten connections.
class SetsBench {
 public:
  struct Result {
    double us_a_sample;
    double kib_a_set;
  };

  explicit SetsBench(int seconds) : seconds_(seconds) {}

  Result tessera(const std::string& store, int stored_before) {
    Daemon collector(site_, "collector");
    without_tls(collector).listen().store(store).start();
    const uint64_t idle = usage_of(collector).memory_alone;
    for (int i = 0; i < connections; ++i)
      senders_.emplace_back(collector.address(), i * sets_each, sets_each, model_);
    const int earlier = stored_before / sets;
    for (int round = 0; round < earlier; ++round) {
      for (SimulatedNodes& sender : senders_)
        sender.send_round(wall_now() - (earlier - round) * 1s);
    }
    while (earlier > 0 && collector.health("sinks", store)["lag"].asUInt64() > sets) {
      send_rounds(senders_, 1);
      ++rounds_;
    }
    const Result result = measure([&] { return usage_of(collector); }, idle);
    drain(collector, store, uint64_t{sets} * (earlier + rounds_));
    if (earlier > 0) time_query(collector.database());
    return result;
  }

  /// Ten stock samplers each read /proc/meminfo into a thousand sets.
  Result ldmsd() {
    std::list<Ldmsd> samplers;
    Words addresses;
    for (int i = 0; i < connections; ++i) {
      std::string script;
      for (int node = i * sets_each; node < (i + 1) * sets_each; ++node) {
        script += fmt::format(
            "load name=m{0} plugin=meminfo\nconfig name=m{0} producer=nid{0:05} "
            "instance=nid{0:05}/meminfo\n"
            "start name=m{0} interval=1000000 offset=0\n",
            node);
      }
      addresses.push_back(
          samplers.emplace_back(site_, "sampler" + std::to_string(i), script).address());
      samplers.back().show_log = false;
    }
    Ldmsd idle(site_, "idle", aggregator_script({free_address()}, site_.path(), {"meminfo"}));
    idle.show_log = false;
    std::this_thread::sleep_for(5s);
    const uint64_t idle_memory = usage_of({idle.pid()}).memory_alone;
    Ldmsd aggregator(site_, "aggregator",
                     aggregator_script(addresses, site_.path(), {"meminfo"},
                                       "interval=1000000 offset=500000", ""));
    aggregator.show_log = false;
    const Result result = measure([&] { return usage_of({aggregator.pid()}); }, idle_memory);
    std::ifstream file(site_ / "c/meminfo");
    if (const auto lines = std::count(std::istreambuf_iterator(file), {}, '\n');
        lines < int64_t{sets} * seconds_) {
      fail("ldmsd stored only {} samples", lines);
    }
    return result;
  }

 private:
  static constexpr int connections = 10;
  static constexpr int sets_each = 1000;
  static constexpr int sets = connections * sets_each;

  static void time_query(const std::string& database) {
    const Nanos start = steady_now();
    const Outcome outcome = run_tessera({"query", "meminfo", "--store", database, "--node",
                                         "nid04711", "--since", "1h", "--format", "csv"});
    fmt::print("(One node's last hour in that database is {} samples, and takes {:.2f} s.)\n",
               count_of(outcome.out, "nid04711"), to_seconds(steady_now() - start));
  }

  Result measure(const std::function<Usage()>& usage, uint64_t idle_memory) {
    send_rounds(senders_, warm_up_seconds);
    const Usage before = usage();
    send_rounds(senders_, seconds_);
    const Usage after = usage();
    rounds_ += warm_up_seconds + seconds_;
    return {to_seconds(after.cpu - before.cpu) * 1e6 / sets / seconds_,
            mib(after.memory_alone - idle_memory) * 1024 / sets};
  }

  int seconds_;
  int rounds_ = 0;
  Scratch site_;
  std::vector<Sample> model_{model_samples(site_).front()};
  std::vector<SimulatedNodes> senders_;
};

/// Nodes with a connection each, in a process of their own: one may not have descriptors for all.
class NodesProcess {
 public:
  NodesProcess(const std::string& address, int first, int count, const std::vector<Sample>& model,
               int rounds)
      : pid_(fork()) {
    if (pid_ < 0) throw_errno("cannot fork");
    if (pid_ > 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
      std::vector<SimulatedNodes> nodes;
      nodes.reserve(count);
      for (int number = first; number < first + count; ++number)
        nodes.emplace_back(address, number, 1, model);
      send_rounds(nodes, warm_up_seconds);
      raise(SIGSTOP);
      send_rounds(nodes, rounds);
      raise(SIGSTOP);  // closing the connections would discard what they still hold
    } catch (const std::exception& error) {
      fprintf(stderr, "simulated nodes: %s\n", error.what());
    }
    _exit(1);
  }
  NodesProcess(const NodesProcess&) = delete;
  NodesProcess& operator=(const NodesProcess&) = delete;
  ~NodesProcess() {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  /// Until the end of the warm-up, and then of the run.
  void await() const {
    siginfo_t info{};
    waitid(P_PID, pid_, &info, WSTOPPED | WEXITED | WNOWAIT);
    if (info.si_code != CLD_STOPPED) fail("the simulated nodes failed");
  }
  void resume() const { kill(pid_, SIGCONT); }
  pid_t pid() const { return pid_; }

 private:
  pid_t pid_;
};

void run_site(int seconds, int nodes, int relay_count) {
  const Scratch site;
  const std::vector<Sample> model = model_samples(site);
  Daemon collector(site, "collector");
  without_tls(collector).listen().store("csv").start();
  std::list<Daemon> relays;
  std::vector<std::pair<std::string, std::function<Usage()>>> watched = {
      {"collector", [&] { return usage_of(collector); }}};
  std::list<NodesProcess> senders;
  const int groups = std::max(relay_count, 1);
  nodes -= nodes % groups;
  for (int group = 0; group < groups; ++group) {
    if (relay_count > 0) {
      Daemon& relay = without_tls(relays.emplace_back(site, "relay" + std::to_string(group)))
                          .listen()
                          .forward({collector.address()});
      relay.config["forward"]["every"] = "1s";
      relay.start();
      watched.emplace_back("relay", [&relay] { return usage_of(relay); });
    }
    const pid_t pid = senders
                          .emplace_back((relay_count > 0 ? relays.back() : collector).address(),
                                        group * nodes / groups, nodes / groups, model, seconds)
                          .pid();
    watched.emplace_back("simulated nodes", [pid] { return usage_of({pid}); });
  }

  const uint64_t each_second = model.size() * nodes;
  for (const NodesProcess& sender : senders) sender.await();
  drain(collector, "csv", each_second * warm_up_seconds);
  std::vector<Usage> before;
  before.reserve(watched.size());
  for (const auto& [name, usage] : watched) before.push_back(usage());
  std::this_thread::sleep_for(950ms - wall_now() % 1s + (wall_now() % 1s > 900ms ? 1s : 0s));
  const Nanos start = steady_now();
  for (const NodesProcess& sender : senders) sender.resume();
  for (const NodesProcess& sender : senders) sender.await();
  const Nanos sent_at = steady_now();
  const uint64_t sent = each_second * (warm_up_seconds + seconds);
  drain(collector, "csv", sent);
  const double elapsed = to_seconds(steady_now() - start);

  fmt::print(
      "\n{} nodes, {} samples a second for {} s: sent in {:.1f} s, and stored in {:.1f} "
      "s\n{:16}{:>13}{:>11}{:>9}\n",
      nodes, each_second, seconds, to_seconds(sent_at - start), elapsed, "", "% of a core",
      "us/sample", "PSS MiB");
  for (size_t i = 0; i < watched.size(); ++i) {
    const Usage after = watched[i].second();
    const double cpu = to_seconds(after.cpu - before[i].cpu) / seconds;
    fmt::print("{:16}{:13.0f}{:11.1f}{:9.0f}\n", watched[i].first, 100 * cpu,
               1e6 * cpu / static_cast<double>(each_second) * (i == 0 ? 1 : groups),
               mib(after.pss));
  }
  collector.stop();
  const uint64_t stored = count_stored(collector.csv_folder(), nodes);
  fmt::print("missing: {}\n", sent - stored);
  if (stored != sent) fail("samples went missing");
}

}  // namespace

void bench_collector(int seconds, int runs, const std::string& only) {
  fmt::print(
      "10,000 meminfo sets at 1 Hz over 10 connections. Medians of {} interleaved runs of {} "
      "s.\n\n{:28}{:>12}{:>10}{:>10}{:>10}\n",
      runs, seconds, "", "us a sample", "x ldmsd", "KiB a set", "x ldmsd");
  Words subjects = {"ldmsd", "csv", "sqlite"};
  std::erase_if(subjects, [&](const std::string& name) {
    return !matches_any(split(only, ','), name) || (name == "ldmsd" && !find_program(name));
  });
  std::map<std::string, std::vector<double>> cpu;
  std::map<std::string, std::vector<double>> memory;
  for (int run = 0; run < runs; ++run) {
    for (const std::string& name : subjects) {
      if (name == "sqlite" && run > 0) continue;  // filling it takes minutes
      SetsBench bench(seconds);
      const auto [us, kib] =
          name == "ldmsd" ? bench.ldmsd() : bench.tessera(name, name == "sqlite" ? 10'000'000 : 0);
      cpu[name].push_back(us);
      memory[name].push_back(kib);
    }
  }
  for (const std::string& name : subjects) {
    const auto ratio = [&](auto& figures) {
      return figures.contains("ldmsd")
                 ? fmt::format("{:.2f}", median(figures[name]) / median(figures["ldmsd"]))
                 : "-";
    };
    fmt::print("{:28}{:12.1f}{:>10}{:10.1f}{:>10}\n",
               name == "ldmsd" ? "ldmsd, store_csv"
               : name == "csv" ? "tessera, csv"
                               : "tessera, sqlite of 10 million",
               median(cpu[name]), ratio(cpu), median(memory[name]), ratio(memory));
  }
}

void bench_scale(int seconds, int nodes) {
  fmt::print(
      "One collector with the csv store. Each node has a connection, and five sets at 1 Hz.\n");
  run_site(seconds, std::max(1, nodes / 10), 0);
  run_site(seconds, nodes, 0);
}

void bench_fan_in(int seconds, int nodes) {
  fmt::print(
      "Two relays and one collector with the csv store. Each node has a connection, and five sets "
      "at 1 Hz.\n");
  run_site(seconds, nodes, 2);
}

}  // namespace tessera::test
