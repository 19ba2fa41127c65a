#pragma once

#include <map>
#include <memory>

#include "core/pipeline/latest.hpp"
#include "transport/acceptor.hpp"
#include "transport/prometheus/counter_history.hpp"
#include "transport/prometheus/exposition.hpp"
#include "transport/prometheus/http.hpp"
#include "transport/prometheus/timestamps.hpp"

namespace tessera::prometheus {

/// Serves /metrics from the latest values.
class Server {
 public:
  /// `refresh` brings the latest values up to date. What must outlive the worker goes in
  /// `directory`.
  Server(transport::EventLoop& loop, const pipeline::Latest& latest, std::vector<BoundPort> ports,
         const std::string& directory, transport::Callback refresh);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

 private:
  class Client;  // NOLINT(cppcoreguidelines-virtual-class-destructor): it is final

  struct SetHistory {
    CounterHistory counters;
    SetTimestamps timestamps;
  };

  void accept(Fd socket);
  /// The fresh samples that the request asks for. Throws UsageError.
  Exposition scrape(const Request& request);
  bool trusts_own_clock(Moment now, const std::map<std::string, Nanos>& clock_offsets);

  transport::EventLoop& loop_;
  const pipeline::Latest& latest_;
  transport::Callback refresh_;
  std::map<uint64_t, std::unique_ptr<Client>> clients_;  ///< Oldest first.
  uint64_t next_client_ = 0;
  std::map<std::string, SetHistory> histories_;  ///< By PRODUCER/SET.
  SavedTable wrapped_counters_;
  SavedTable name_owners_;
  ClockCheck clock_check_{Moment::now()};
  bool stamping_ = true;
  transport::Acceptor acceptor_;
};

}  // namespace tessera::prometheus
