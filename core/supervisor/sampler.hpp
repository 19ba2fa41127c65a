// The supervisor's records of plugin hosts and of the sampler instances in them.
#pragma once

#include <optional>

#include "core/base/backoff.hpp"
#include "core/base/channel.hpp"
#include "core/base/log.hpp"
#include "core/host/alarm.hpp"
#include "core/host/usage.hpp"
#include "core/supervisor/messages.hpp"

namespace tessera::supervisor {

enum class HostKind : uint8_t {
  shared,
  waiting,  ///< For all isolated samplers that have not found their hardware yet.
  single,
};

struct HostProcess {
  pid_t pid;
  std::optional<Channel> channel;  ///< Closed to tell it to end.
  size_t ring;
  HostKind kind;
  host::MemoryGauge memory;
  host::Alarm alarm;  ///< For the watchdog's next look.
  bool alarm_has_rung = false;
  Nanos started = steady_now();
  Nanos kill_at = Nanos::max();
};

/// All that decides how an instance runs. A change in any of it opens the instance anew.
struct Assignment {
  SamplerConfig config;
  Producer producer;
  std::string root;
  std::string state_file;

  bool operator==(const Assignment&) const = default;
};

struct Sampler {
  Assignment running;
  std::optional<Assignment> wanted;  ///< Nothing once its file is gone.
  worker::SamplerStatus status;

  HostProcess* host = nullptr;
  bool closing = false;
  bool pause_ordered = false;
  int orders_pending = 0;  ///< Opens and pauses that its host has not confirmed.
  int kills_while_busy = 0;
  bool quarantined = false;  ///< It has brought a host down, and now gets its own.
  bool was_unavailable = false;
  /// It has given a sample or an error, and so never waits again. That keeps one whose hardware
  /// comes and goes from changing hosts each time.
  bool has_hardware = false;
  bool is_moving = false;  ///< To or from the waiting host. Its status stays as it is meanwhile.
  pid_t stuck_host = 0;    ///< Killed on its account, and not yet gone.
  /// Its rounds and busy time when its speed was last judged. Opening is left out of that.
  std::optional<std::pair<uint64_t, uint64_t>> judged;
  Backoff retries{1s, 5min};
  Nanos retry_at{};
  Nanos last_fault_at{};
  LimitedLog log;

  HostKind kind_of_host() const {
    if (quarantined) return HostKind::single;
    if (!running.config.isolate) return HostKind::shared;
    return was_unavailable && !has_hardware ? HostKind::waiting : HostKind::single;
  }
};

}  // namespace tessera::supervisor
