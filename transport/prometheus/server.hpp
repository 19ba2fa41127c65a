#pragma once

#include <map>
#include <memory>

#include "core/pipeline/latest.hpp"
#include "transport/acceptor.hpp"
#include "transport/prometheus/http.hpp"

namespace tessera::prometheus {

/// Serves /metrics from the latest values.
class Server {
 public:
  /// `refresh` brings the latest values up to date.
  Server(transport::EventLoop& loop, const pipeline::Latest& latest, std::vector<BoundPort> ports,
         transport::Callback refresh);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

 private:
  class Client;  // NOLINT(cppcoreguidelines-virtual-class-destructor): it is final

  void accept(Fd socket);
  /// The fresh samples that the request asks for. Throws UsageError.
  std::vector<Sample> select(const Request& request);
  void hold_steps_back(Sample& sample);

  transport::EventLoop& loop_;
  const pipeline::Latest& latest_;
  transport::Callback refresh_;
  std::map<uint64_t, std::unique_ptr<Client>> clients_;  ///< Oldest first.
  uint64_t next_client_ = 0;
  std::map<const SetInfo*, Sample> shown_;  ///< Only the sets that count jiffies.
  transport::Acceptor acceptor_;
};

}  // namespace tessera::prometheus
