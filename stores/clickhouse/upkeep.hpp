// What the store does between its inserts: retention, and watching the servers' disks and data.
#pragma once

#include <tessera/store.hpp>

#include "stores/clickhouse/arrivals.hpp"
#include "stores/common/kept_forecasts.hpp"
#include "stores/common/remembered.hpp"

namespace tessera::clickhouse {

/// What a store has learnt of its servers.
struct Observations {
  struct Shard {
    Partitions partitions;
    std::set<int64_t> days_written;  ///< When those were listed.
    nanoseconds listed_at{};
  };

  stores::RetentionClock clock;
  std::map<std::string, Shard> shards;  ///< By URL.
  stores::KeptForecasts forecasts;      ///< By URL.
  std::string loss;
  std::chrono::steady_clock::time_point loss_ends;
};
using Memory = stores::Remembered<Observations>;

class Upkeep {
 public:
  /// Does a first round, so that a server whose disk is full gets room before any insert.
  Upkeep(Context context, Cluster& cluster, Memory& memory);

  Arrivals& arrivals() { return arrivals_; }

  /// Does what is due. Throws if a server has lost data, so that the store opens again.
  void run();
  /// Makes the next run() look at the servers.
  void look_soon() { next_look_ = {}; }

  StoreHealth health();

 private:
  /// Returns whether all that was stored is still there.
  bool look();
  bool look_at(Server& server, const std::set<std::string>& tables);
  void apply_retention();
  std::string describe_emptied();

  Context context_;
  Cluster& cluster_;
  Memory& memory_;
  std::optional<nanoseconds> max_age_;
  nanoseconds period_;
  Arrivals arrivals_;
  nanoseconds next_look_{};
  nanoseconds next_retention_{};
  std::optional<nanoseconds> full_in_;
  std::string retention_problem_;
  std::string replica_problem_;
};

}  // namespace tessera::clickhouse
