// A machine with a PMU, simulated at libc's calls. While a Machine exists, it answers
// perf_event_open and the calls on its descriptors, and the monotonic clocks move only with it.
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <list>
#include <string>
#include <vector>

namespace tessera::test::perf_sim {

struct Cpu {
  bool online = true;
  double ghz = 2;  ///< 0 while its clock is stopped.
  double ipc = 1.5;
  int counters = 6;
  int pinned_by_others = 0;  ///< Counters that were pinned before ours.
  int wanted_by_job = 0;     ///< A job's flexible events, which take turns with ours.
  uint32_t core_type = 0;    ///< On a hybrid machine, the PMU type that generic events must name.
  int open_error = 0;
  int read_error = 0;
  bool throttled = false;

  double job_share = 1;  ///< The share of the last run() in which the job's events counted.
};

struct Event {
  int fd;  ///< -1 once closed. A mapping then still keeps the event alive.
  int cpu;
  perf_event_attr attr;
  Event* leader;         ///< Itself, or the one it was opened under.
  bool attached = true;  ///< False once its CPU has gone offline.
  bool enabled = false;
  bool in_error = false;
  double share = 0;
  uint64_t count = 0;
  uint64_t time_enabled = 0;
  uint64_t time_running = 0;
  perf_event_mmap_page* ring = nullptr;
  uint64_t lost = 0;
};

/// Generic, cache and raw events take a counter each. Any other type counts one per nanosecond.
class Machine {
 public:
  /// Keeps the list of online CPUs under `root`.
  Machine(std::string root, int cpu_count);
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  ~Machine();

  static Machine* current();

  std::vector<Cpu> cpus;
  std::list<Event> events;
  long page_size = 4096;
  int sampling_error = 0;
  int mmap_error = 0;
  int reads = 0;

  void run(std::chrono::nanoseconds time);
  /// Its events freeze for good, and their groups break up.
  void take_offline(int cpu);
  void bring_online(int cpu);
  /// Every CPU but the first goes offline, and comes back.
  void suspend_to_ram(std::chrono::nanoseconds time);
  void suspend_to_idle(std::chrono::nanoseconds time);

  /// Each writes a record for the sampling events of a CPU, or counts it as lost.
  void overflow(int cpu, uint16_t mode, uint32_t pid, int times = 1);
  void fork(int cpu, uint32_t pid, uint32_t tid, uint32_t parent);
  void rename(int cpu, uint32_t pid, uint32_t tid, const std::string& name);
  void throttle(int cpu, bool on);

  /// The kernel's side. Each int or ssize_t is a result, or an errno negated.
  Event* find(int fd);
  int open(const perf_event_attr& attr, pid_t pid, int cpu, int group_fd, unsigned long flags);
  ssize_t read(const Event& event, void* buffer, size_t size);
  int control(Event& event, unsigned long request);
  int check_mapping(const Event& event, size_t size) const;
  void map(Event& event, void* address, size_t size) const;
  void unmap(const void* address);
  void close(Event& event);
  int64_t clock_ns(bool with_sleep) const { return now_ + (with_sleep ? slept_ : 0); }

 private:
  using Words = std::vector<uint64_t>;

  void write_online_list() const;
  int counters_of(const Event& leader) const;
  void schedule(int cpu);
  void reap();
  void emit(int cpu, uint32_t type, uint16_t misc, uint64_t task, const Words& body);

  std::string root_;
  int64_t now_ = 1'000'000'000'000;
  int64_t slept_ = 5'000'000'000;
  uint64_t record_time_ = 0;
};

}  // namespace tessera::test::perf_sim
