#include "samplers/armpmu/direct_probe.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/wait.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <limits>

#include <tessera/counter.h>
#include <tessera/fd.hpp>

#include "samplers/armpmu/core_pmu.hpp"
#include "samplers/common/cpu_list.hpp"

namespace tessera::samplers::arm {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int patience_ms = 2000;

/// Set only in the child, for its signal handler.
int report_fd = -1;

[[noreturn]] void report_and_exit(const DirectReport& report) {
  _exit(write(report_fd, &report, sizeof report) == sizeof report ? 0 : 1);
}

bool move_to(const std::vector<int>& cpus) {
  cpu_set_t sets[highest_cpu / CPU_SETSIZE + 1] = {};
  for (const int cpu : cpus) CPU_SET_S(cpu, sizeof sets, sets);
  return sched_setaffinity(0, sizeof sets, sets) == 0;
}

/// Times a few batches and returns the fastest, since any one may be interrupted. Returns nothing
/// if a reading fails.
template <class Read>
std::optional<double> cost_ns(Read read) {
  constexpr int batch = 100;
  double best = std::numeric_limits<double>::max();
  for (int round = 0; round < 5; ++round) {
    const Clock::time_point start = Clock::now();
    for (int i = 0; i < batch; ++i) {
      if (!read()) return std::nullopt;
    }
    best = std::min(best, std::chrono::duration<double, std::nano>(Clock::now() - start).count());
  }
  return best / batch;
}

/// A direct reading must lie between the system calls before and after it.
DirectRead compare_readings(const tessera_counter& counter) {
  DirectRead state = DirectRead::untested;
  for (int round = 0; round < 20; ++round) {
    tessera_count before{};
    tessera_count between{};
    tessera_count after{};
    if (tessera_counter_read_syscall(&counter, &before) != 0) break;
    const bool direct = tessera_counter_read_direct(&counter, &between) != 0;
    if (tessera_counter_read_syscall(&counter, &after) != 0) break;
    if (after.missed_ns != before.missed_ns || after.value == before.value) continue;
    if (direct && (between.value < before.value || between.value > after.value)) {
      return DirectRead::wrong;
    }
    if (state != DirectRead::works) state = direct ? DirectRead::works : DirectRead::denied;
  }
  return state;
}

/// The parent may have other threads, so this neither allocates nor takes a lock.
DirectReport try_in_child(uint32_t pmu_type, const std::vector<int>& cpus) {
  sigset_t faults;
  sigemptyset(&faults);
  for (const int fault : {SIGILL, SIGSEGV, SIGBUS}) {
    signal(fault, [](int) { report_and_exit({DirectRead::trapped}); });  // and leave no core file
    sigaddset(&faults, fault);
  }
  sigprocmask(SIG_UNBLOCK, &faults, nullptr);

  tessera_counter counter{};
  if (!move_to(cpus) || tessera_counter_open(&counter, pmu_type, cpu_cycles) != 0) return {};
  DirectReport report{compare_readings(counter)};
  if (report.state == DirectRead::untested) return report;
  tessera_count count{};
  report.syscall_ns = cost_ns([&] { return tessera_counter_read_syscall(&counter, &count) == 0; });
  if (report.state == DirectRead::works) {
    report.direct_ns = cost_ns([&] { return tessera_counter_read_direct(&counter, &count) != 0; });
  }
  return report;
}

}  // namespace

const char* name_of(DirectRead state) {
  constexpr const char* names[] = {"works",   "off",   "unsupported", "denied",
                                   "trapped", "wrong", "untested"};
  return names[static_cast<size_t>(state)];
}

DirectReport probe_direct_read(uint32_t pmu_type, const std::vector<int>& cpus) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return {};
  const Fd reader(ends[0]);
  Fd writer(ends[1]);
  const pid_t child = fork();
  if (child < 0) return {};
  if (child == 0) {
    report_fd = writer.get();
    report_and_exit(try_in_child(pmu_type, cpus));
  }
  writer.reset();

  DirectReport report;
  pollfd answer{reader.get(), POLLIN};
  if (poll(&answer, 1, patience_ms) != 1) {
    kill(child, SIGKILL);
  } else if (read(reader.get(), &report, sizeof report) != sizeof report) {
    report = {};
  }
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  return report;
}

}  // namespace tessera::samplers::arm
