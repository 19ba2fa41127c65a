#pragma once

#include <deque>
#include <set>

#include "core/model/sample.hpp"
#include "stores/remote_write/server.hpp"

namespace tessera::remote_write {

struct EncodedSample {
  SetPtr set;
  int64_t time_ms = 0;
  std::string series;  ///< A whole WriteRequest.
};

/// The samples that the server has neither taken nor refused yet. Prometheus drops a whole request
/// for one bad sample, so a refused request is split until the bad ones stand alone.
class SendQueue {
 public:
  void add(EncodedSample sample);
  bool is_full() const;

  /// Empties the queue. If it throws, the rest stays for the next call.
  void flush(Server& server);

  /// Describes what the server has refused. Empty if it has refused nothing for an hour.
  std::string problem() const;
  uint64_t refused() const { return refused_; }

 private:
  using Request = std::vector<EncodedSample>;

  void make_requests();
  void split_first_request();
  void count_refusal(const EncodedSample& sample, const std::string& cause);

  Request added_;
  size_t added_bytes_ = 0;
  std::deque<Request> requests_;
  std::string body_;

  /// The producer and name of each set whose last sample was refused.
  std::set<std::pair<std::string, std::string>> refused_sets_;
  uint64_t refused_ = 0;
  Nanos last_refusal_at_{};
  std::string last_refusal_;
};

}  // namespace tessera::remote_write
