// What a node pays, beside the floor program and other monitors, in interleaved runs.
#include <sched.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/base/files.hpp"
#include "tests/bench/monitors.hpp"
#include "tests/e2e/site/daemon.hpp"
#include "tests/e2e/site/network.hpp"
#include "tests/e2e/site/stored.hpp"

namespace tessera::test {
namespace {

using Figures = std::map<std::string, double>;

/// Runs each subject in turn, `runs` times over. Returns the median of each figure, and of its
/// ratio to the floor's and to ldmsd's in the same run, as NAME/floor and NAME/ldmsd.
std::map<std::string, Figures> interleave(const std::vector<Subject>& subjects, int runs,
                                          const std::function<Figures(const Subject&)>& measure) {
  std::map<std::string, std::map<std::string, std::vector<double>>> all;
  for (int run = 0; run < runs; ++run) {
    std::map<std::string, Figures> of_run;
    for (const Subject& subject : subjects) of_run[subject.name] = measure(subject);
    for (const auto& [name, figures] : of_run) {
      for (const auto& [figure, value] : figures) {
        all[name][figure].push_back(value);
        for (const char* base : {"floor", "ldmsd"}) {
          if (of_run.contains(base))
            all[name][figure + "/" + base].push_back(value / of_run[base][figure]);
        }
      }
    }
  }
  std::map<std::string, Figures> medians;
  for (const auto& [name, figures] : all) {
    for (const auto& [figure, values] : figures) medians[name][figure] = median(values);
  }
  return medians;
}

struct Column {
  const char* heading;
  const char* figure;
  int decimals;
};

void print_rates(const std::vector<Subject>& subjects, int runs, const std::vector<Column>& columns,
                 const std::function<Figures(const Subject&, Nanos interval)>& measure) {
  fmt::print("{:20}", "");
  for (const Column& column : columns) fmt::print("{:>11}", column.heading);
  fmt::print("\n");
  for (const Nanos interval : {1000ms, 100ms}) {
    auto results = interleave(subjects, runs,
                              [&](const Subject& subject) { return measure(subject, interval); });
    for (const Subject& subject : subjects) {
      fmt::print("{:2} Hz {:14}", 1s / interval, subject.name);
      for (const auto& [heading, figure, decimals] : columns) {
        const Figures& figures = results[subject.name];
        fmt::print("{:>11}", figures.contains(figure)
                                 ? fmt::format("{:.{}f}", figures.at(figure), decimals)
                                 : "-");
      }
      fmt::print("\n");
    }
  }
}

/// To halfway between two sends, once the definitions have gone by.
void let_settle() {
  std::this_thread::sleep_for(2550ms - wall_now() % 1s);
}

/// For each tick within the period that has samples, how long after it the first was stamped.
std::vector<double> lateness_us(const std::vector<Nanos>& times, Nanos interval, Nanos since,
                                Nanos until) {
  std::map<int64_t, Nanos> by_tick;
  for (const Nanos time : times) {
    if (time < since || time >= until) continue;
    Nanos& least = by_tick.try_emplace(time / interval, interval).first->second;
    least = std::min(least, time % interval);
  }
  std::vector<double> all;
  all.reserve(by_tick.size());
  for (const auto& [tick, late] : by_tick) all.push_back(to_seconds(late) * 1e6);
  return all;
}

Figures measure_cost(const Subject& subject, Nanos interval, int seconds) {
  const std::unique_ptr<Monitor> monitor = subject.start(interval);
  const std::vector<pid_t> processes = monitor->processes();
  let_settle();
  const Nanos start = wall_now();
  const Usage before = usage_of(processes);
  const uint64_t bytes_before = monitor->wire_bytes();
  std::this_thread::sleep_for(start + seconds * 1s - wall_now());
  const Usage after = usage_of(processes);

  const double rounds = seconds / to_seconds(interval);
  const auto each = [&](auto amount) { return static_cast<double>(amount) / rounds; };
  Figures figures = {{"cpu", each((after.cpu - before.cpu) / 1us)},
                     {"wake-ups", each(after.wake_ups - before.wake_ups)},
                     {"bytes", each(monitor->wire_bytes() - bytes_before)},
                     {"pss", mib(after.pss)},
                     {"anonymous", mib(after.anonymous)},
                     {"alone", mib(after.memory_alone)}};
  if (const std::vector<Nanos> times = monitor->finish(); !times.empty()) {
    const std::vector<double> lateness = lateness_us(times, interval, start, start + seconds * 1s);
    if (static_cast<double>(lateness.size()) < 0.9 * rounds)
      fail("{} delivered only {} rounds", subject.name, lateness.size());
    figures["late"] = median(lateness);
  }
  return figures;
}

/// All threads of a process, or this thread alone for 0.
void pin(pid_t process, const cpu_set_t& cpus) {
  for (const std::string& task :
       process == 0 ? Words{"0"} : list_directory(fmt::format("/proc/{}/task", process))) {
    sched_setaffinity(std::stoi(task), sizeof cpus, &cpus);
  }
}

/// How long this thread has been ready to run, and has waited for its CPU.
Nanos time_kept_waiting() {
  const std::string text = slurp("/proc/thread-self/schedstat");
  return Nanos(std::stoll(text.substr(text.find(' '))));
}

/// The monitor and a loop of fixed work have one CPU, and all else has the others.
Figures measure_noise(const Subject& subject, Nanos interval, int seconds) {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  if (CPU_COUNT(&allowed) < 2) fail("this benchmark needs two CPUs");
  int last = CPU_SETSIZE - 1;
  while (!CPU_ISSET(last, &allowed)) --last;
  cpu_set_t shared{};
  CPU_SET(last, &shared);
  cpu_set_t others;
  CPU_XOR(&others, &allowed, &shared);

  pin(0, others);
  const std::unique_ptr<Monitor> monitor = subject.start ? subject.start(interval) : nullptr;
  let_settle();
  for (const pid_t process : monitor ? monitor->processes() : std::vector<pid_t>())
    pin(process, shared);
  pin(0, shared);
  std::vector<Nanos> pieces;
  pieces.reserve(seconds * size_t{100'000});
  const Nanos waited_before = time_kept_waiting();
  const Nanos start = steady_now();
  for (Nanos now = start; now < start + seconds * 1s;) {
    volatile uint64_t work = 1;
    for (int step = 0; step < 25'000; ++step) work = work * 3 + 1;
    const Nanos end = steady_now();
    pieces.push_back(end - std::exchange(now, end));
  }
  const Nanos waited = time_kept_waiting() - waited_before;
  pin(0, allowed);
  if (monitor) monitor->finish();

  std::sort(pieces.begin(), pieces.end());
  const auto at = [&](double share) {
    return to_seconds(pieces[static_cast<size_t>(share * static_cast<double>(pieces.size() - 1))]) *
           1e6;
  };
  return {{"slowdown", 100 * to_seconds(waited) / seconds},
          {"median", at(0.5)},
          {"99.9", at(0.999)},
          {"99.99", at(0.9999)},
          {"most", at(1)}};
}

/// A node without TLS that forwards to `collector`, which stores CSV.
void connect(Daemon& node, Daemon& collector) {
  for (Daemon* daemon : {&collector, &node}) {
    daemon->show_log = false;
    daemon->config["security"] = parse_json(R"({"insecure": true})");
  }
  node.forward({collector.listen().store("csv").start().address()}).config["forward"]["every"] =
      "1s";
}

}  // namespace

void bench_node(int seconds, int runs, const std::string& only) {
  fmt::print(
      "Five basic sources, for each round and all processes. Medians of {} interleaved runs of {} "
      "s.\n"
      "'alone' is memory if no page were shared with others.\n\n",
      runs, seconds);
  print_rates(subjects_matching(only), runs,
              {{"CPU us", "cpu", 0},
               {"x floor", "cpu/floor", 2},
               {"x ldmsd", "cpu/ldmsd", 2},
               {"wake-ups", "wake-ups", 2},
               {"bytes", "bytes", 0},
               {"PSS MiB", "pss", 1},
               {"anon MiB", "anonymous", 1},
               {"alone MiB", "alone", 1},
               {"late us", "late", 0},
               {"x floor", "late/floor", 2}},
              [&](const Subject& subject, Nanos interval) {
                return measure_cost(subject, interval, seconds);
              });
}

void bench_noise(int seconds, int runs) {
  fmt::print(
      "A loop of equal pieces of work shares a CPU with each monitor: the time that it waits, and "
      "how\n"
      "long its pieces take, in us. Medians of {} interleaved runs of {} s.\n\n",
      runs, seconds);
  std::vector<Subject> subjects = subjects_matching("tessera,ldmsd,collectd,node_exporter");
  subjects.front() = {"none"};
  print_rates(subjects, runs,
              {{"slowdown %", "slowdown", 3},
               {"median", "median", 0},
               {"99.9%", "99.9", 0},
               {"99.99%", "99.99", 0},
               {"longest", "most", 0}},
              [&](const Subject& subject, Nanos interval) {
                return measure_noise(subject, interval, seconds);
              });
}

void bench_kilohertz(int seconds, int runs) {
  fmt::print(
      "meminfo at 1 kHz to a collector's CSV, and a bare timer loop, in turns of {} "
      "s.\n\n{:>12}{:>14}{:>10}{:>10}{:>10}\n",
      seconds, "loop's ticks", "ticks stored", "share %", "taken", "stored");
  for (int run = 0; run < runs; ++run) {
    const auto ticks_in = [&](const std::vector<Nanos>& times) {
      return lateness_us(times, 1ms, times.at(0) + 1s, times.at(0) + (seconds + 1) * 1s).size();
    };
    const size_t loop = ticks_in(floor_times(
        Process({build_path("tests/bin/floor"), "1000000", std::to_string((seconds + 2) * 1000)})
            .wait(1h)
            .out));

    const Scratch site;
    Daemon collector(site, "collector");
    Daemon node(site, "node");
    connect(node, collector);
    node.sampler("meminfo", R"("plugin": "meminfo", "interval": "1ms")").start();
    std::this_thread::sleep_for((seconds + 2) * 1s);
    node.tessera({"ctl", "pause", "meminfo"});
    const uint64_t taken = node.health("samplers", "meminfo")["rounds"].asUInt64();
    node.stop();
    collector.stop();
    std::vector<Nanos> times;
    for (const Line& line : csv_lines(collector.csv_folder(), "meminfo"))
      times.emplace_back(std::stoll(line.at("time_ns")));
    fmt::print("{:12}{:14}{:10.2f}{:10}{:10}\n", loop, ticks_in(times),
               100.0 * static_cast<double>(ticks_in(times)) / static_cast<double>(loop), taken,
               times.size());
    if (times.size() != taken) fail("samples went missing");
  }
}

void bench_memory() {
  fmt::print("A node's memory, with four of each basic sampler at 1 kHz.\n\n{:>10}{:>10}{:>11}\n",
             "samples", "PSS MiB", "alone MiB");
  const Scratch site;
  Daemon collector(site, "collector");
  Daemon node(site, "node");
  connect(node, collector);
  for (const char* plugin : {"meminfo", "vmstat", "loadavg", "cpustat", "netdev"}) {
    for (int copy = 0; copy < 4; ++copy) {
      node.sampler(plugin + std::to_string(copy),
                   fmt::format(R"("plugin": "{}", "interval": "1ms")", plugin));
    }
  }
  node.start();
  for (uint64_t goal = 200'000; goal <= 1'200'000; goal += 250'000) {
    uint64_t delivered = 0;
    while ((delivered = node.health("sinks", "forward")["delivered"].asUInt64()) < goal) {
      if (!eventually([&] { return node.health("sinks", "forward")["state"] == "working"; }))
        fail("the node does not deliver");
      std::this_thread::sleep_for(1s);
    }
    const Usage usage = usage_of(node);
    fmt::print("{:10}{:10.2f}{:11.2f}\n", delivered, mib(usage.pss), mib(usage.memory_alone));
  }
}

}  // namespace tessera::test
