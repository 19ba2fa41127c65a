#pragma once

#include <optional>

#include "apps/worker/round_watch.hpp"
#include "apps/worker/state_check.hpp"
#include "core/pipeline/daemon_events.hpp"
#include "core/pipeline/health.hpp"
#include "transport/alerts/alerter.hpp"
#include "transport/control/server.hpp"
#include "transport/ldms/bridge.hpp"
#include "transport/native/forwarder.hpp"
#include "transport/native/partner.hpp"
#include "transport/native/receiver.hpp"
#include "transport/prometheus/metrics_handler.hpp"

namespace tessera::worker {

/// How long a part that is told to end may take.
constexpr Nanos time_for_sinks = 5s;
constexpr Nanos time_for_alerts = 2s;
constexpr Nanos time_for_last_commit = 1500ms;
/// After a start or a reload, the samplers have this long to show whether they work.
constexpr Nanos time_for_samplers = 1s;

/// Wires the pipeline to the plugin hosts, the network and the control socket, on one event loop.
class Worker {
 public:
  Worker(Channel supervisor, const Setup& setup, pipeline::StoreLibraries store_libraries);

  /// Runs until the supervisor says to stop, and the sinks have finished or time is up.
  void run();

 private:
  void open_network(const Setup& setup);
  void read_supervisor();

  // These are in reload.cpp. Each part is started in the same way at first and after a reload.
  void start_forwarder();
  void start_partners();
  void start_alerter();
  void finish_alerter();
  void use_keys();
  void reconfigure(const PipelineConfig& config);
  void continue_reload();
  void ask_for_restart(std::string_view cause);

  void on_doorbell();
  void journal_grew(bool expects_more);
  void do_housekeeping();
  void publish_health(pipeline::Moment now);
  void answer(uint64_t client, const control::Question& question);
  void forget_removed_samplers(pipeline::Moment now);
  control::Answer latest_values(const control::Question& question);
  control::Answer forget_nodes(const std::string& host_list);
  control::Answer add_event(const control::Question& question);
  control::Answer health(bool only_alerts);
  std::vector<pipeline::HealthSet*> measure_health();
  std::string fault() const;
  void begin_stop();
  void continue_stop();

  transport::EventLoop loop_;
  std::thread::id loop_thread_ = std::this_thread::get_id();
  bool in_doorbell_ = false;
  Channel supervisor_;
  Fd doorbell_{doorbell_fd};
  host::Board board_{Fd(board_fd).get()};
  Roster roster_;
  RoundWatch round_watch_{board_};
  Producer producer_;
  Nanos started_ = steady_now();
  std::string earlier_failures_;
  std::string journal_dir_;
  bool is_ready_ = false;
  transport::TlsContext tls_context_;
  pipeline::Pipeline pipeline_;
  StateCheck state_check_;
  pipeline::Health health_;
  pipeline::EventLog events_{pipeline_, producer_, "tessera_events"};
  pipeline::DaemonEvents daemon_events_{pipeline_, events_, board_};
  std::optional<transport::Forwarder> forwarder_;
  std::optional<transport::Receiver> receiver_;
  std::optional<transport::HoleSearch> hole_search_;
  std::list<transport::Partner> partners_;
  std::optional<alerts::Alerter> alerter_;
  std::optional<ldms::Bridge> ldms_;
  std::optional<prometheus::MetricsHandler> metrics_;
  std::optional<http::Server> http_;
  transport::ControlServer control_;
  transport::Watch supervisor_watch_;
  transport::Watch doorbell_watch_;
  transport::Timer housekeeping_;
  transport::Timer stopping_;
  transport::Timer reloading_;
  Nanos reload_began_{};
  bool are_alerts_changing_ = false;
  /// A change should show at the collector without waiting for the minute.
  transport::Timer early_health_;
  int64_t health_minute_;
  Nanos stop_by_{};
  Nanos alerts_by_{};
};

}  // namespace tessera::worker
