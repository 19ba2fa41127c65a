// Which of a store's servers can be used now, and which shard each belongs to.
#pragma once

#include <string>
#include <vector>

#include "stores/clickhouse/server.hpp"

namespace tessera::clickhouse {

/// The addresses as Server takes them. Throws BadOption if they do not go with the cluster's name.
std::vector<std::string> checked_urls(const std::vector<std::string>& urls,
                                      const std::string& cluster);

class Topology {
 public:
  /// Indexes into servers().
  using Shard = std::vector<size_t>;

  /// Throws unless every shard has a server that can be written to. `cluster` is empty for a single
  /// server.
  Topology(const std::vector<std::string>& urls, std::string cluster, Access access);

  /// Those that can be used, in the order of their URLs.
  std::vector<Server>& servers() { return servers_; }
  const std::vector<Shard>& shards() const { return shards_; }
  bool has_replicas() const { return urls_.size() > shards_.size(); }
  bool has_all() const { return away_.empty(); }
  /// The server that inserts go to, which passes them on.
  Server& entrance() { return servers_[entrance_]; }

  /// Counts the server that refused as away, if its shard has another. Returns whether it did.
  bool set_aside(const Refusal& refusal);
  /// Returns whether a replica has come back. That makes servers() and shards() anew.
  bool readmit();
  /// What is wrong with the replicas. Empty if all is well. Throws if one can no longer be used.
  std::string check_replicas();

 private:
  struct Away {
    std::string url;
    std::string cause;
  };

  void connect();
  /// Returns the number of shards.
  size_t check_cluster(Server& server) const;
  void group_replicas(size_t shard_count);

  std::vector<std::string> urls_;
  std::string cluster_;
  Access access_;
  std::vector<Server> servers_;
  std::vector<Shard> shards_;
  std::vector<Away> away_;
  size_t entrance_ = 0;
};

}  // namespace tessera::clickhouse
