#include "core/supervisor/watchdog.hpp"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "core/base/files.hpp"
#include "core/base/units.hpp"

namespace tessera::supervisor {
namespace {

/// A loaded node may keep a host off the CPUs for a while, which is no fault of the host's.
constexpr Nanos least_patience_when_idle = 5s;

size_t descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::min<rlim_t>(limit.rlim_cur / 4 * 3, 65'536);
}

size_t count_descriptors(pid_t pid) try {
  const std::string folder = fmt::format("/proc/{}/fd", pid);
  // Since Linux 6.2 the folder's size is the count, at a fraction of the cost of a listing.
  struct stat status{};
  if (stat(folder.c_str(), &status) == 0 && status.st_size > 0) return status.st_size;
  return list_directory(folder).size();
} catch (const std::system_error&) {
  return 0;
}

/// The sampler whose calls grew far more than all the others'. If there is none, any may have
/// leaked, in a thread of its own.
std::vector<Sampler*> greediest(const std::vector<Sampler*>& samplers, const host::Board& board,
                                std::atomic<int64_t> host::Slot::* growth, int64_t noise) {
  const auto grown = [&](const Sampler* one) {
    return std::clamp<int64_t>(board.slot(one->status.slot).*growth, 0, int64_t{1} << 50);
  };
  int64_t total = 0;
  for (const Sampler* sampler : samplers) total += grown(sampler);
  for (Sampler* sampler : samplers) {
    if (grown(sampler) > noise && grown(sampler) > total / 10 * 9) return {sampler};
  }
  return samplers;
}

std::optional<Verdict> find_leak(const HostProcess& process, const std::vector<Sampler*>& samplers,
                                 const host::Board& board) {
  uint64_t allowed = 0;
  for (const Sampler* sampler : samplers) {
    allowed = std::max(allowed, sampler->running.config.max_memory);
  }
  if (const uint64_t bytes = process.memory.private_bytes(); bytes > allowed) {
    return Verdict{greediest(samplers, board, &host::Slot::bytes_grown, 2 << 20),
                   host::State::leaking,
                   fmt::format("its host grew to {}, over max_memory of {}", format_size(bytes),
                               format_size(allowed))};
  }
  if (const size_t count = count_descriptors(process.pid); count > descriptor_limit()) {
    return Verdict{greediest(samplers, board, &host::Slot::descriptors_grown, 64),
                   host::State::leaking, fmt::format("its host held {} descriptors", count)};
  }
  return std::nullopt;
}

}  // namespace

Examination examine(const HostProcess& process, const std::vector<Sampler*>& samplers,
                    const host::Board& board, Nanos now) {
  Nanos look_again_at = now + host::longest_unwatched;
  Nanos first_due = Nanos::max();
  Nanos last_active = process.started;
  Nanos patience = host::longest_unwatched;
  bool busy = false;
  for (Sampler* sampler : samplers) {
    const host::Slot& slot = board.slot(sampler->status.slot);
    const Nanos timeout = sampler->running.config.timeout;
    const Nanos busy_since(std::clamp<int64_t>(slot.busy_since, 0, now.count()));
    if (busy_since > 0ns && now - busy_since >= timeout) {
      return {
          Verdict{{sampler}, host::State::hung, "it did not return in " + format_duration(timeout)},
          now};
    }
    busy = busy || busy_since > 0ns;
    look_again_at = std::min(look_again_at, (busy_since > 0ns ? busy_since : now) + timeout);
    patience = std::min(patience, std::max(timeout, least_patience_when_idle));
    last_active = std::max(last_active, std::min(now, Nanos(slot.finished_at)));
    if (slot.due_at > 0) first_due = std::min(first_due, Nanos(slot.due_at));
    if (sampler->status.state == host::State::starting ||
        (sampler->is_moving && !sampler->closing)) {
      first_due = std::min(first_due, sampler->retry_at);
    }
  }
  if (!busy && first_due < now && now - std::max(first_due, last_active) >= patience) {
    return {Verdict{.cause = "stopped taking samples"}, now};
  }
  return {find_leak(process, samplers, board), look_again_at, !busy && first_due > now};
}

Sampler* find_slow_sampler(const std::vector<Sampler*>& samplers, const host::Board& board) {
  for (Sampler* sampler : samplers) {
    const host::Slot& slot = board.slot(sampler->status.slot);
    const uint64_t rounds = slot.rounds;
    const uint64_t busy = slot.busy_ns;
    if (!sampler->judged && sampler->status.state == host::State::running && rounds > 0) {
      sampler->judged = {rounds, busy};
    }
    if (!sampler->judged || rounds < sampler->judged->first + 4 || sampler->quarantined) continue;
    const Nanos cost((busy - sampler->judged->second) / (rounds - sampler->judged->first));
    sampler->judged = {rounds, busy};
    if (cost > host::slow_sample &&
        std::any_of(samplers.begin(), samplers.end(), [&](const Sampler* other) {
          return other != sampler && other->running.config.interval < 2 * cost;
        })) {
      return sampler;
    }
  }
  return nullptr;
}

Verdict diagnose_exit(int status, const std::vector<Sampler*>& samplers, const host::Board& board) {
  const auto busy = std::find_if(samplers.begin(), samplers.end(), [&](const Sampler* sampler) {
    return board.slot(sampler->status.slot).busy_since != 0;
  });
  // SIGKILL comes from outside: an administrator, or the kernel short of memory. That is nobody's
  // fault, unless it keeps coming while one sampler runs.
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL &&
      (busy == samplers.end() || ++(*busy)->kills_while_busy < 3)) {
    return {.cause = describe_exit(status)};
  }
  // With none busy, a thread that one of them started has crashed.
  return {busy != samplers.end() ? std::vector{*busy} : samplers, host::State::crashed,
          "its host " + describe_exit(status)};
}

}  // namespace tessera::supervisor
