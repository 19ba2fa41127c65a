#include "core/supervisor/worker_process.hpp"

#include <sys/wait.h>

#include <csignal>

#include "core/base/installation.hpp"
#include "core/base/pack.hpp"
#include "core/base/resource_limits.hpp"
#include "core/supervisor/sockets.hpp"

namespace tessera::supervisor {
namespace {

constexpr size_t max_report_size = 4096;
constexpr Nanos time_to_finish = 7s;
/// A worker that has lived this long starts the count of failures anew.
constexpr Nanos steady_after = 1min;

/// Whether a running worker can go from one to the other, and keep its connections.
bool can_change_in_place(const PipelineConfig& before, const PipelineConfig& after) {
  // Each of these is built into the sets, the journal or every connection.
  const auto fixed = [](const PipelineConfig& config) {
    return std::tuple(config.producer, config.component_id, config.collects, config.ldms,
                      config.forward.to.empty(), config.security.keys.empty(),
                      config.collects || !config.stores.empty());
  };
  return fixed(before) == fixed(after);
}

}  // namespace

WorkerProcess::WorkerProcess(worker::Setup setup, std::vector<int> descriptors)
    : setup_(std::move(setup)), descriptors_(std::move(descriptors)) {}

void WorkerProcess::reconfigure(const PipelineConfig& pipeline) {
  const PipelineConfig before = std::exchange(setup_.pipeline, pipeline);
  if (!can_change_in_place(before, pipeline)) mark_outdated();
  if (!is_outdated_ && pipeline != before) send_order(worker::Reconfigure{pipeline});
}

void WorkerProcess::replace_if_outdated() {
  if (is_outdated_ && !kill_at_) ask_to_finish(steady_now() + time_to_finish);
}

void WorkerProcess::restart(int control_socket) {
  descriptors_[worker::control_fd - worker::board_fd] = control_socket;
  ask_to_finish(steady_now() + time_to_finish);
}

Nanos WorkerProcess::supervise(Nanos now, const HostPool& pool) {
  if (kill_at_ && now >= *kill_at_) {
    log("the worker did not finish in time, and is killed; the journal keeps its samples");
    kill(pid_, SIGKILL);
    pid_ = 0;  // it may be stuck in the kernel: do not wait
    channel_.reset();
    kill_at_.reset();
  }
  if (!running()) {
    if (stop_by_ && now >= *stop_by_) owes_last_run_ = false;
    if (finished()) return Nanos::max();
    if (!stop_by_ && now < start_at_) return start_at_;
    start();
    if (!running()) return start_at_;
  }

  for (; rings_sent_ < pool.rings().size(); ++rings_sent_) {
    send_order(worker::AddRing(), pool.rings()[rings_sent_].get());
  }
  if (owes_last_run_ && !kill_at_) {
    owes_last_run_ = false;
    ask_to_finish(*stop_by_);
  }
  channel_->flush();
  // Only the newest roster matters, so none piles up for a worker that is not listening.
  if (roster_sent_ != pool.roster_version() && !channel_->has_unsent()) {
    roster_sent_ = pool.roster_version();
    send_order(pool.roster());
  }
  return kill_at_.value_or(Nanos::max());
}

void WorkerProcess::start() try {
  auto [ours, theirs] = Channel::make_pair();
  std::vector<int> inherited = {theirs.get()};
  inherited.insert(inherited.end(), descriptors_.begin(), descriptors_.end());
  pid_ = spawn({companion_path("tessera-worker")}, inherited);
  only_forwards_ = !setup_.pipeline.collects && setup_.pipeline.stores.empty();
  channel_.emplace(std::move(ours), max_report_size);
  is_outdated_ = false;
  started_ = steady_now();
  rings_sent_ = 0;
  roster_sent_.reset();
  send_order(setup_);
} catch (const std::system_error& error) {
  if (!ever_ready_) throw;
  const std::string cause = explain_with_limits(error);
  log_line(cause);
  setup_.earlier_failures = "the worker cannot be started: " + cause;
  start_at_ = steady_now() + restarts_.next();
}

std::vector<worker::Request> WorkerProcess::take_requests() try {
  std::vector<worker::Request> requests;
  while (const auto message = channel_ ? channel_->receive() : std::nullopt) {
    const auto report = unpack<worker::Report>(message->bytes);
    if (const auto* request = std::get_if<worker::Request>(&report)) requests.push_back(*request);
    if (const auto* failure = std::get_if<worker::Failure>(&report)) last_error_ = failure->cause;
    if (std::holds_alternative<worker::Ready>(report) && !std::exchange(ever_ready_, true))
      notify_ready();
  }
  return requests;
} catch (const FormatError&) {
  kill(pid_, SIGKILL);
  return {};
}

void WorkerProcess::reply(const worker::Reply& reply) {
  send_order(reply);
}

void WorkerProcess::ended(pid_t pid, int status) {
  if (pid != pid_) return;
  take_requests();
  pid_ = 0;
  channel_.reset();
  const std::string last_error = std::exchange(last_error_, "");
  const Nanos lifetime = steady_now() - started_;
  const bool was_asked = std::exchange(kill_at_, std::nullopt) && status == 0;
  if (was_asked || lifetime > steady_after) failures_in_a_row_ = 0;
  setup_.earlier_failures.clear();
  if (was_asked) return;

  const std::string cause = describe_exit(status) + (last_error.empty() ? "" : ": " + last_error);
  const bool keeps_failing = ++failures_in_a_row_ >= 3;
  if (!ever_ready_ && (WIFEXITED(status) || keeps_failing))
    fail("the worker could not start: {}", last_error.empty() ? "it " + cause : last_error);
  if (keeps_failing) {
    setup_.earlier_failures = fmt::format(
        "the worker has failed {} times in a row; the last one {}", failures_in_a_row_, cause);
  }
  log("the worker {}{}", cause, stop_by_ ? "" : "; starting another");
  if (lifetime > 2s) restarts_.reset();
  start_at_ = steady_now() + restarts_.next();
}

void WorkerProcess::stop(Nanos deadline) {
  if (stop_by_) return;
  stop_by_ = deadline;
  // A worker that is gone or going has left the hosts' last samples in the rings.
  owes_last_run_ = !running() || kill_at_;
  ask_to_finish(deadline);
}

void WorkerProcess::ask_to_finish(Nanos deadline) {
  if (!running()) return;
  kill_at_ = std::min(deadline, kill_at_.value_or(deadline));
  send_order(worker::Stop());
}

void WorkerProcess::send_order(const worker::Order& order, int descriptor) {
  if (channel_) channel_->send(pack(order), descriptor);
}

}  // namespace tessera::supervisor
