#pragma once

#include <functional>

#include "core/supervisor/host_pool.hpp"
#include "core/supervisor/sockets.hpp"
#include "core/supervisor/state_dir.hpp"
#include "core/supervisor/worker_process.hpp"

namespace tessera::supervisor {

/// The daemon's first process. It keeps the privileges, reads the configuration, binds the ports,
/// and runs the worker and the plugin hosts. It parses nothing from the network.
class Supervisor {
 public:
  /// `load` reads the configuration, now and at each reload.
  explicit Supervisor(std::function<Config()> load);
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor();

  /// Returns after SIGTERM or SIGINT, once the others have finished.
  void run();

 private:
  void sleep_until(Nanos time);
  void take_signals();
  void begin_stop();
  void handle_request(const worker::Request& request);
  worker::Reply reload();
  void answer_when_done();
  void apply_config(Config config);
  void share_state_dir() const;
  bool restore_state_dir();
  void answer_for_worker();

  Fd signals_;
  std::function<Config()> load_;
  Config config_;
  uint64_t run_;
  StateDir state_dir_;
  std::set<std::string> paused_;
  Fd board_;
  Fd doorbell_;
  std::vector<BoundPort> listeners_;
  Fd control_;
  HostPool hosts_;
  std::optional<WorkerProcess> worker_;
  std::vector<worker::Request> unanswered_;
  std::optional<Nanos> stop_by_;
  std::string fatal_;  // why it stops, if nobody asked it to
  LimitedLog restore_log_;
};

}  // namespace tessera::supervisor
