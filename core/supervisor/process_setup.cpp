#include "core/supervisor/process_setup.hpp"

#include <sys/resource.h>

#include <csignal>

#include "core/base/error.hpp"
#include "core/base/files.hpp"
#include "core/base/process.hpp"

namespace tessera {

void apply_scheduling(const ProcessConfig& config) {
  if (!config.cpu_affinity.empty() && !confine(0, config.cpu_affinity)) {
    throw UsageError("cpu_affinity: none of those CPUs is online and allowed here");
  }
  if (config.nice && setpriority(PRIO_PROCESS, 0, *config.nice) != 0) {
    throw_errno(fmt::format("cannot set nice to {}", *config.nice));
  }
}

void occupy_standard_descriptors() {
  Fd null;
  do {
    null.release();
    null.reset(open("/dev/null", O_RDWR));
  } while (null && null.get() <= STDERR_FILENO);
}

void yield_memory_to_jobs() {
  const Fd score(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC));
  [[maybe_unused]] const ssize_t written = write(score.get(), "500", 3);
}

void ignore_stop_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ}) std::signal(number, SIG_IGN);
}

}  // namespace tessera
