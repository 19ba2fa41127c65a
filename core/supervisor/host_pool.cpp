#include "core/supervisor/host_pool.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <csignal>

#include "core/base/installation.hpp"
#include "core/base/pack.hpp"
#include "core/base/units.hpp"
#include "core/host/ring.hpp"

namespace tessera::supervisor {
namespace {

using host::State;

/// The watchdog looks at least this often, for faults that a host cannot report itself.
constexpr Nanos longest_between_looks = 1min;
constexpr Nanos probation = 10s;
constexpr Nanos forgiven_after = 10min;
constexpr Nanos time_to_exit = 2s;

void send_order(HostProcess& process, const host::Order& order) {
  if (process.channel) process.channel->send(pack(order));
}

/// The lowest number that `is_taken` does not claim.
template <class IsTaken>
uint32_t first_free(IsTaken is_taken) {
  uint32_t number = 0;
  while (is_taken(number)) ++number;
  return number;
}

}  // namespace

HostPool::HostPool(int board_fd, int doorbell_fd)
    : board_fd_(board_fd), doorbell_fd_(doorbell_fd), board_(board_fd) {}

void HostPool::configure(const Config& config, uint64_t run, const std::set<std::string>& paused) {
  paused_ = paused;
  const ForwardConfig& forward = config.pipeline.forward;
  hand_over_.every = std::min(forward.every, host::longest_hand_over);
  for (HostProcess& process : hosts_) send_hand_over(process);

  for (auto& [name, sampler] : samplers_) {
    sampler.wanted.reset();
    if (sampler.host == nullptr) sampler.retry_at = 0ns;  // the cause may just have been mended
  }
  const Producer producer{config.pipeline.producer, run, config.pipeline.component_id};
  for (const SamplerConfig& wanted : config.samplers) {
    if (!samplers_.contains(wanted.name)) {
      const uint32_t slot = first_free([&](uint32_t number) {
        return std::any_of(samplers_.begin(), samplers_.end(),
                           [&](const auto& other) { return other.second.status.slot == number; });
      });
      samplers_[wanted.name].status = {.name = wanted.name, .slot = slot};
    }
    samplers_[wanted.name].wanted = {wanted, producer, config.root,
                                     config.process.state_dir + "/sampler-" + wanted.name};
  }
  ++roster_version_;
}

void HostPool::set_follower(pid_t worker) {
  if (std::exchange(hand_over_.follower, worker) == worker) return;
  for (HostProcess& process : hosts_) send_hand_over(process);
}

void HostPool::send_hand_over(HostProcess& process) const {
  const pid_t follower = process.kind == HostKind::shared ? hand_over_.follower : 0;
  send_order(process, host::HandOver{hand_over_.every, follower});
}

void HostPool::set_paused(const std::string& name, bool paused) {
  if (paused) {
    paused_.insert(name);
  } else {
    paused_.erase(name);
  }
  Sampler& sampler = samplers_.at(name);
  if (sampler.host == nullptr) sampler.retry_at = 0ns;
}

Nanos HostPool::supervise(Nanos now) {
  for (HostProcess& process : hosts_) read_reports(process);
  for (HostProcess& process : hosts_) {
    if (const uint64_t rings = process.alarm.rings(); rings > 0) {
      process.alarm_has_rung = true;
      watch_at_ = std::min(watch_at_, now - host::watchdog_repeat * (rings > 1 ? 2 : 0));
    }
  }
  if (now >= watch_at_) watch_at_ = watch(now);

  roster_version_ += std::erase_if(samplers_, [](const auto& entry) {
    return !entry.second.wanted && entry.second.host == nullptr && entry.second.stuck_host == 0;
  });
  Nanos next = Nanos::max();
  for (auto& [name, sampler] : samplers_) {
    if (sampler.host != nullptr) {
      adjust(sampler);
    } else if (sampler.wanted && sampler.stuck_host == 0) {
      place(sampler, now);
      if (sampler.host == nullptr) next = std::min(next, sampler.retry_at);
    }
  }
  retire_idle_hosts(now);
  for (const HostProcess& process : hosts_) next = std::min({next, process.kill_at, watch_at_});
  return next;
}

std::vector<Sampler*> HostPool::samplers_of(const HostProcess& process) {
  std::vector<Sampler*> found;
  for (auto& [name, sampler] : samplers_) {
    if (sampler.host == &process) found.push_back(&sampler);
  }
  return found;
}

void HostPool::read_reports(HostProcess& process) try {
  if (!process.channel) return;
  process.channel->flush();
  while (const auto message = process.channel->receive()) {
    const auto report = unpack<host::Report>(message->bytes);
    if (std::holds_alternative<host::Grown>(report)) {
      watch_at_ = std::min(watch_at_, steady_now() - 100ms);
      continue;
    }
    const auto& change = std::get<host::StateChange>(report);
    if (change.state > State::closed) throw FormatError("an unknown state");
    for (Sampler* sampler : samplers_of(process)) {
      if (sampler->status.slot == change.slot) note_change(*sampler, change);
    }
  }
  if (process.channel->closed()) {
    process.channel.reset();
    process.kill_at = steady_now() + time_to_exit;
  }
} catch (const FormatError&) {
  kill(process.pid, SIGABRT);  // a plugin has written to the host's socket
  process.channel.reset();
}

void HostPool::note_change(Sampler& sampler, const host::StateChange& change) {
  // Many plugins open without their hardware, and miss it only when they sample.
  const bool is_only_open =
      change.state == State::running && sampler.host->kind == HostKind::waiting && !sampler.closing;
  const bool is_part_of_move = sampler.is_moving && (change.state == State::closed || is_only_open);
  if (change.confirms_order) {
    --sampler.orders_pending;
    if (!sampler.closing) sampler.is_moving = false;
  }
  if (change.state == State::unavailable) sampler.was_unavailable = true;
  if (change.state == State::failing) sampler.has_hardware = true;
  if (change.state == State::closed) sampler.host = nullptr;
  if (!is_part_of_move) set_state(sampler, change.state, change.detail);
}

Nanos HostPool::watch(Nanos now) {
  // If this process was held up itself (a suspend, a frozen cgroup), so were the hosts.
  if (now - watch_at_ > 1s) return now + 100ms;
  for (auto process = hosts_.begin(); process != hosts_.end();) {
    HostProcess& examined = *process++;
    const std::vector<Sampler*> samplers = samplers_of(examined);
    if (samplers.empty()) continue;
    const Examination result = examine(examined, samplers, board_, now);
    if (std::exchange(examined.alarm_has_rung, false) || !result.is_asleep)
      examined.alarm.set(result.look_again_at, host::watchdog_repeat);
    if (result.verdict) {
      remove_host(examined, *result.verdict, true);
    } else if (Sampler* slow = find_slow_sampler(samplers, board_)) {
      log("{}: it holds up other samplers, and gets a host of its own", slow->status.name);
      slow->quarantined = true;
    }
  }
  return now + longest_between_looks;
}

void HostPool::ended(pid_t pid, int status) {
  for (auto& [name, sampler] : samplers_) {
    if (sampler.stuck_host != pid) continue;
    sampler.stuck_host = 0;
    ++roster_version_;
  }
  const auto process = std::find_if(hosts_.begin(), hosts_.end(),
                                    [&](const HostProcess& one) { return one.pid == pid; });
  if (process == hosts_.end()) return;
  read_reports(*process);
  remove_host(*process, diagnose_exit(status, samplers_of(*process), board_), false);
}

/// A killed host never runs user code again, so its ring can be reused even if it does not exit.
void HostPool::remove_host(HostProcess& process, const Verdict& verdict, bool still_alive) {
  if (still_alive) kill(process.pid, SIGKILL);
  if (process.kind == HostKind::shared && hand_over_.follower != 0)
    share_cpus_with(hand_over_.follower);
  const std::vector<Sampler*> samplers = samplers_of(process);
  if (verdict.culprits.empty() && !samplers.empty()) {
    log_(fmt::format("plugin host {} {}; starting another", process.pid, verdict.cause));
  }
  for (Sampler* sampler : samplers) {
    sampler->host = nullptr;
    sampler->is_moving = false;
    sampler->status.pid = 0;
    board_.slot(sampler->status.slot).job_valid_until = 0;
    // The sampler is restarted at once, unless hosts die as fast as they start.
    sampler->retry_at = verdict.culprits.empty() ? process.started + 100ms : 0ns;
  }
  if (verdict.culprits.size() == 1) {
    blame(*verdict.culprits[0], verdict);
    if (still_alive) verdict.culprits[0]->stuck_host = process.pid;
  } else if (!verdict.culprits.empty()) {
    log("one of {} samplers is at fault: {}; giving each a host of its own", samplers.size(),
        verdict.cause);
    for (Sampler* suspect : verdict.culprits) suspect->quarantined = true;
  }
  ++roster_version_;
  hosts_.remove_if([&](const HostProcess& one) { return &one == &process; });
  eventfd_write(doorbell_fd_, 1);  // for the samples that it left in the ring
}

void HostPool::blame(Sampler& sampler, const Verdict& verdict) {
  const Nanos now = steady_now();
  if (now - sampler.last_fault_at > forgiven_after) sampler.retries.reset();
  const Nanos delay = sampler.retries.next();
  sampler.last_fault_at = now;
  sampler.retry_at = now + delay;
  sampler.quarantined = true;
  ++sampler.status.faults;
  sampler.status.last_fault = fmt::format("{}: {}", name_of(verdict.state), verdict.cause);
  set_state(sampler, verdict.state,
            fmt::format("{}; next try in {}", verdict.cause, format_duration(delay)));
}

void HostPool::retire_idle_hosts(Nanos now) {
  for (auto process = hosts_.begin(); process != hosts_.end();) {
    HostProcess& one = *process++;
    if (now >= one.kill_at) {
      remove_host(one, {.cause = "did not exit"}, true);
    } else if (one.channel && samplers_of(one).empty()) {
      one.channel.reset();
      one.kill_at = now + time_to_exit;
    }
  }
}

void HostPool::adjust(Sampler& sampler) {
  if (sampler.closing) return;
  const bool paused = paused_.contains(sampler.status.name);
  if (board_.slot(sampler.status.slot).rounds > 0) sampler.has_hardware = true;
  if (sampler.wanted != sampler.running || sampler.host->kind != sampler.kind_of_host()) {
    sampler.closing = true;
    sampler.is_moving = sampler.wanted == sampler.running && !sampler.quarantined;
    send_order(*sampler.host, host::Close{sampler.status.slot});
  } else if (paused != sampler.pause_ordered) {
    sampler.pause_ordered = paused;
    ++sampler.orders_pending;
    send_order(*sampler.host, host::Pause{sampler.status.slot, paused});
  }
}

void HostPool::place(Sampler& sampler, Nanos now) try {
  worker::SamplerStatus& status = sampler.status;
  if (sampler.wanted != sampler.running) {
    // A changed file gets a fresh start.
    sampler = {.running = *sampler.wanted,
               .wanted = sampler.wanted,
               .status = {status.name, sampler.wanted->config.plugin, status.slot}};
    board_.clear(status.slot);
  }
  if (now < sampler.retry_at) return;

  const SamplerConfig& config = sampler.running.config;
  const HostKind kind = sampler.kind_of_host();
  status.isolated = kind != HostKind::shared;
  const auto found = std::ranges::find_if(hosts_, [&](const HostProcess& one) {
    return one.kind == kind && kind != HostKind::single && one.channel;
  });
  HostProcess& process = found != hosts_.end() ? *found : start_host(kind, status.name);
  host::Slot& slot = board_.slot(status.slot);
  slot.busy_since = slot.due_at = slot.bytes_grown = slot.descriptors_grown = 0;
  sampler.host = &process;
  sampler.closing = false;
  sampler.orders_pending = 1;
  sampler.judged.reset();
  sampler.pause_ordered = paused_.contains(status.name);
  sampler.retry_at = now;
  status.pid = process.pid;
  status.interval = config.interval;
  if (status.state >= State::crashed) status.on_probation_until = now + probation + config.interval;
  ++roster_version_;
  if (!sampler.is_moving) set_state(sampler, State::starting, "");
  send_order(process, host::Open{status.slot,
                                 config.path,
                                 {sampler.running.producer, config.name, sampler.running.root,
                                  config.interval, config.settings, sampler.running.state_file},
                                 config.offset,
                                 config.timeout,
                                 sampler.pause_ordered,
                                 config.unchecked});
  watch_at_ =
      std::min(std::max(watch_at_, now), now + std::min(config.timeout, host::longest_unwatched));
} catch (const std::system_error& error) {
  sampler.retry_at = now + sampler.retries.next();
  sampler.is_moving = false;
  set_state(sampler, State::failing, error.what());
}

HostProcess& HostPool::start_host(HostKind kind, const std::string& label) {
  const size_t ring = first_free([&](uint32_t number) {
    return std::any_of(hosts_.begin(), hosts_.end(), [&](auto& one) { return one.ring == number; });
  });
  if (ring == rings_.size()) rings_.push_back(host::Ring::create());
  auto [ours, theirs] = Channel::make_pair();
  // These arguments only label the process in `ps`.
  constexpr const char* flags[] = {"--shared", "--waiting", "--only"};
  std::vector<std::string> command = {companion_path("tessera-host"),
                                      flags[static_cast<size_t>(kind)]};
  if (kind == HostKind::single) command.push_back(label);
  host::Alarm alarm;
  const pid_t pid =
      spawn(command, {theirs.get(), rings_[ring].get(), board_fd_, doorbell_fd_, alarm.fd()});
  hosts_.push_back({pid, Channel(std::move(ours)), ring, kind,
                    host::MemoryGauge(std::to_string(pid)), std::move(alarm)});
  send_hand_over(hosts_.back());
  return hosts_.back();
}

void HostPool::set_state(Sampler& sampler, State state, const std::string& detail) {
  worker::SamplerStatus& status = sampler.status;
  if (state == status.state && detail == status.detail) return;
  const bool routine = state == State::starting || state == State::closed ||
                       (state == State::running && status.state == State::starting);
  if (!routine) {
    sampler.log(
        fmt::format("{}: {}{}{}", status.name, name_of(state), detail.empty() ? "" : ": ", detail));
  }
  status.state = state;
  status.detail = detail;
  ++roster_version_;
}

void HostPool::stop(Nanos deadline) {
  samplers_.clear();
  for (HostProcess& process : hosts_) {
    process.channel.reset();
    process.kill_at = deadline;
  }
}

const Sampler* HostPool::find(const std::string& name) const {
  const auto found = samplers_.find(name);
  return found != samplers_.end() && found->second.wanted ? &found->second : nullptr;
}

std::vector<std::string> HostPool::names() const {
  std::vector<std::string> all;
  all.reserve(samplers_.size());
  for (const auto& [name, sampler] : samplers_) all.push_back(name);
  return all;
}

std::vector<pollfd> HostPool::awaited() const {
  std::vector<pollfd> all;
  for (const HostProcess& process : hosts_) {
    all.push_back({process.alarm.fd(), POLLIN, 0});
    if (process.channel) all.push_back({process.channel->fd(), process.channel->poll_events(), 0});
  }
  return all;
}

worker::Roster HostPool::roster() const {
  worker::Roster roster;
  for (const auto& [name, sampler] : samplers_) {
    worker::SamplerStatus& status = roster.samplers.emplace_back(sampler.status);
    if (sampler.stuck_host != 0) {
      status.detail += fmt::format(", once process {} has left the kernel", sampler.stuck_host);
    }
  }
  return roster;
}

}  // namespace tessera::supervisor
