#pragma once

#include "core/supervisor/config_reader.hpp"
#include "core/supervisor/host_pool.hpp"
#include "core/supervisor/sockets.hpp"
#include "core/supervisor/state_dir.hpp"
#include "core/supervisor/worker_process.hpp"

namespace tessera::supervisor {

/// The daemon's first process. It keeps the privileges, binds the ports, and runs the worker and
/// the plugin hosts. It parses no configuration, and nothing from the network.
class Supervisor {
 public:
  /// Reads the configuration that tesserad's arguments name. Throws as read_first_config() does.
  explicit Supervisor(const std::vector<std::string>& arguments);
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor();

  /// Returns after SIGTERM or SIGINT, once the others have finished.
  void run();

 private:
  void sleep_until(Nanos time);
  void take_signals();
  void begin_stop();
  void ask_for_reload(std::optional<uint64_t> client);
  void handle_request(const worker::Request& request);
  bool is_reloading() const { return reader_ || next_reload_; }
  Nanos continue_reload();
  void end_reload(uint8_t status, const std::string& text);
  void answer_when_done();
  void apply_config();
  void share_state_dir(const Config& config) const;
  bool restore_state_dir();
  void answer_for_worker();

  Fd signals_;
  LoadedConfig loaded_;
  const Config& config_ = loaded_.config;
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
  /// The clients that asked for a reload, or none for a signal. Whoever asks while the files are
  /// being read may have changed them since, and so gets the next.
  std::optional<std::vector<uint64_t>> next_reload_;
  std::vector<uint64_t> reload_clients_;
  std::optional<ConfigReader> reader_;
  std::vector<worker::Request> after_reload_;  ///< For samplers that it may bring.
  std::optional<Nanos> stop_by_;
  std::string fatal_;  // why it stops, if nobody asked it to
  LimitedLog restore_log_;
};

}  // namespace tessera::supervisor
