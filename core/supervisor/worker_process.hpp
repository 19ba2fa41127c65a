#pragma once

#include <optional>
#include <vector>

#include "core/base/backoff.hpp"
#include "core/base/channel.hpp"
#include "core/supervisor/host_pool.hpp"

namespace tessera::supervisor {

/// Keeps a worker running. The rings and sockets stay with the supervisor, so a new worker takes
/// up where the last one ended.
class WorkerProcess {
 public:
  /// `descriptors` are those of worker::InheritedFd after the channel.
  WorkerProcess(worker::Setup setup, std::vector<int> descriptors);

  /// Gives the worker this configuration, or else marks it as outdated.
  void reconfigure(const PipelineConfig& pipeline);
  void mark_outdated() { is_outdated_ = true; }
  /// Lets such a worker finish, and starts one that has the configuration.
  void replace_if_outdated();

  /// Lets the worker finish, and starts another with this control socket.
  void restart(int control_socket);

  /// Starts the worker if it is due, and sends it any new rings and sampler states. Returns when it
  /// next has something to do.
  Nanos supervise(Nanos now, const HostPool& pool);
  std::vector<worker::Request> take_requests();
  void reply(const worker::Reply& reply);

  /// Takes note that a child has ended. Throws if the first worker could not start.
  void ended(pid_t pid, int status);

  /// Tells the worker to finish, and kills it if it has not by `deadline`.
  void stop(Nanos deadline);
  bool finished() const { return stop_by_ && !running() && !owes_last_run_; }
  bool running() const { return pid_ != 0; }
  /// Why there is no worker, while one after another fails. Otherwise empty.
  std::string outage() const { return running() ? "" : setup_.earlier_failures; }
  /// The worker, if it has so little to do that it is best run on the samplers' CPU. Otherwise 0.
  pid_t follower() const { return only_forwards_ ? pid_ : 0; }
  const Channel* channel() const { return channel_ && !channel_->closed() ? &*channel_ : nullptr; }

 private:
  void start();
  void send_order(const worker::Order& order, int descriptor = -1);
  void ask_to_finish(Nanos deadline);

  worker::Setup setup_;
  std::vector<int> descriptors_;
  pid_t pid_ = 0;
  bool only_forwards_ = false;
  bool is_outdated_ = false;
  std::optional<Channel> channel_;
  size_t rings_sent_ = 0;
  std::optional<uint64_t> roster_sent_;
  bool ever_ready_ = false;
  std::string last_error_;
  int failures_in_a_row_ = 0;
  std::optional<Nanos> stop_by_;
  bool owes_last_run_ = false;
  Nanos started_{};
  Nanos start_at_{};
  std::optional<Nanos> kill_at_;
  Backoff restarts_{50ms, 10s};
};

}  // namespace tessera::supervisor
