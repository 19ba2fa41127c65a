#pragma once

#include <unordered_map>
#include <unordered_set>

#include "stores/remote_write/set_stream.hpp"

namespace tessera::remote_write {

/// What has been sent to one server, and what is on its way.
struct Progress {
  struct Set {
    SetStream stream;
    Nanos last_used{};
  };

  SendQueue queue;
  std::unordered_map<std::string, Set> sets;  ///< By producer and name.
  /// The identities of the samples that were queued since the last commit.
  std::unordered_set<std::string> uncommitted;
  uint64_t reported_refusals = 0;
  prometheus::NumberTable name_owners;
  Nanos next_sweep{};
};

/// An open store's sole use of its progress.
///
/// After any fault the daemon closes the store, opens it again, and repeats what followed the last
/// commit. Prometheus would refuse those repeats as out of order, and a server that limits the rate
/// might never get past them. So progress lasts as long as the process, and follows a store that
/// changes either its name, or options other than its URL.
class ProgressClaim {
 public:
  ProgressClaim(const std::string& instance, const Settings& settings);
  ProgressClaim(const ProgressClaim&) = delete;
  ProgressClaim& operator=(const ProgressClaim&) = delete;
  ~ProgressClaim();

  Progress& progress();

 private:
  struct Record;

  Record* record_;
};

}  // namespace tessera::remote_write
