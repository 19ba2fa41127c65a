#pragma once

#include <map>

#include "core/host/board.hpp"
#include "core/pipeline/health_set.hpp"
#include "core/pipeline/pipeline.hpp"
#include "core/supervisor/messages.hpp"

namespace tessera::pipeline {

/// A daemon that sends to this one, or lately did.
struct PeerStatus {
  std::string address;
  uint64_t connections = 0;
  Nanos last_contact{};  ///< By the steady clock.
  Nanos clock_skew{};    ///< Its clock less ours.
  uint64_t samples = 0;
  uint64_t repeats = 0;
  uint64_t refused = 0;  ///< Samples of other nodes, from a peer that has a node's key.
};

struct ListenerStatus {
  std::map<std::string, PeerStatus> peers;
  uint64_t refused = 0;
  std::string fault;  ///< That good peers are turned away, or revoked nodes get in. Or empty.
};

/// A daemon that this one pulls from.
struct SourceStatus {
  std::string name;
  bool connected = false;
  std::string fault;  ///< Why it is not connected, or why a set of its cannot be read.
  uint64_t sets = 0;
  uint64_t samples = 0;
  uint64_t skipped = 0;
};

/// Measures the daemon's health, and publishes it as ordinary sets (tessera-health(7)). It alone
/// decides what counts as wrong: `ok` is 0 in each such row.
class Health {
 public:
  Health(const Producer& producer, Pipeline& pipeline, const host::Board& board);

  /// Fills the sets, and returns the daemon's own and those that have rows. `fault` is any other
  /// problem that the worker knows of.
  std::vector<HealthSet*> measure(const worker::Roster& roster, const ListenerStatus& listener,
                                  const std::vector<SourceStatus>& sources,
                                  const std::string& fault);

  void set_site_key_id(std::string id) { site_key_id_ = std::move(id); }

  /// The set tessera_sinks alone, which is cheap to measure.
  const Sample& sinks_now() {
    measure_sinks(Moment::now());
    return sinks_.sample();
  }

 private:
  void measure_daemon(Moment now, const ListenerStatus& listener,
                      const std::map<std::string, Latest::Summary>& summaries,
                      const std::string& other_fault);
  std::string daemon_fault(Moment now, const std::map<std::string, Latest::Summary>& summaries);

  // These are in health_samplers.cpp, health_sinks.cpp and health_nodes.cpp.
  static Schema samplers_schema();
  static Schema sinks_schema();
  static Schema peers_schema();
  static Schema sources_schema();
  static Schema producers_schema();
  void measure_samplers(Moment now, const worker::Roster& roster);
  void measure_sinks(Moment now);
  void measure_peers(Moment now, const ListenerStatus& listener);
  void measure_sources(const std::vector<SourceStatus>& sources);
  void measure_producers(Moment now, const std::map<std::string, Latest::Summary>& summaries);

  Pipeline& pipeline_;
  const host::Board& board_;
  Nanos started_ = steady_now();
  std::string site_key_id_;
  HealthSet daemon_;
  HealthSet samplers_;
  HealthSet sinks_;
  HealthSet peers_;
  HealthSet sources_;
  HealthSet producers_;
};

}  // namespace tessera::pipeline
