// Receivers of remote write: the real servers, and a mock that shows what went over the wire.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <thread>

#include "tests/e2e/site/checks.hpp"
#include "tests/stores/rig/store_rig.hpp"

namespace tessera::test {

/// Debian's server, started on loopback with its data, and any prometheus.yml, in `site`.
class RealServer {
 public:
  static constexpr const char* prometheus = "prometheus";
  static constexpr const char* victoria_metrics = "victoria-metrics";

  RealServer(const Scratch& site, const std::string& program, const Words& flags = {});

  void start();
  void stop();

  const std::string& address() const { return address_; }
  std::string url() const { return "http://" + address_ + "/api/v1/write"; }

  /// The data of the answer at /api/v1/PATH. Throws for an error.
  Json::Value ask(const std::string& path, const Words& parameters) const;
  /// The series of an instant query.
  Json::Value query(const std::string& expression, Nanos time = wall_now()) const;

 private:
  std::string address_ = free_address();
  Words command_;
  std::optional<Process> process_;
};

class MockReceiver {
 public:
  struct Request {
    std::string head;
    /// Each is "NAME=VALUE,... NUMBER @MILLISECONDS", and a stale marker's number is "stale".
    Words points;
  };
  struct Answer {
    int status = 204;
    std::string body;
    std::string headers;  ///< Whole lines.
  };

  explicit MockReceiver(std::function<Answer(const Request&)> answer = {});
  ~MockReceiver();

  std::string url() const { return "http://" + address_ + "/push"; }
  std::vector<Request> requests() const;
  /// Those that hold `text`, in the requests that it took.
  Words points(const std::string& text) const;

 private:
  void serve(const Fd& client);

  std::function<Answer(const Request&)> answer_;
  std::string address_ = free_address();
  Fd listener_;
  mutable std::mutex mutex_;
  std::vector<Request> requests_;
  Words taken_;
  std::thread thread_;
};

}  // namespace tessera::test
