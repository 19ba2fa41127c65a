#pragma once

#include <optional>

#include "tests/e2e/site/daemon.hpp"
#include "tests/stores/rig/store_rig.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {

/// Whether the servers are chDB, a current release, as `scripts/test --chdb` asks.
bool uses_chdb();
/// The command that starts a server. Empty if there is none.
const Words& clickhouse_server();
/// Its class path. Empty if it is not installed.
const std::string& zookeeper();

#define NEED_CLICKHOUSE() \
  if (clickhouse_server().empty()) SKIP_TEST("clickhouse-server is not installed")

#define NEED_REPLICAS()                                                     \
  NEED_CLICKHOUSE();                                                        \
  if (uses_chdb()) SKIP_TEST("chDB has no port for replicas to copy from"); \
  if (zookeeper().empty()) SKIP_TEST("ZooKeeper is not installed")

enum class Replicas : uint8_t { one = 1, two };

/// Two shards of real ClickHouse servers, 1 and 2, set up as scripts/clickhouse does. With two
/// replicas there is a ZooKeeper, and servers 3 and 4 are the replicas of 1 and 2.
class Shards {
 public:
  /// `settings` are further elements of each server's configuration.
  explicit Shards(const std::string& settings = "", Replicas replicas = Replicas::one);

  /// Returns once it answers.
  void start(int shard);
  void kill(int shard) { servers_[shard - 1].reset(); }
  void signal(int shard, int number) { servers_[shard - 1]->signal(number); }

  /// Starts the server again without its data.
  void replace_disk(int shard);

  Words urls() const;
  std::string url(int shard, const std::string& kind = "url") const;
  /// The store's options for the whole cluster. Those in `changed` replace the usual ones.
  Words options(const Words& changed = {}) const;
  /// The rows that SQL gives, with '|' between the values and NULL spelled out.
  Words sql(const std::string& statement, int shard = 1) const;
  /// `tessera query`, as a user who may only read.
  Outcome query(Words words, const std::string& url = "") const;

  Scratch folder;

 private:
  std::string claim_ports();
  void start_zookeeper();
  void launch(int shard);
  void await(int shard);

  Fd claim_;
  std::optional<Process> zookeeper_;
  std::vector<std::optional<Process>> servers_;
};

/// Opens a store, writes the samples and commits them.
void store_all(const Words& options, const std::vector<SampleSpec>& samples);

/// A sample from each of 20 nodes, which is enough for both shards.
std::vector<SampleSpec> from_all_nodes(SampleSpec spec);

/// Requires that `tessera query` gives each of a node's samples once, with its exact value.
void require_trial_samples(const Shards& shards, const std::string& node, uint64_t last_seq);

/// Commits again and again, until the condition holds.
bool commits_until(StoreRig& store, const std::function<bool()>& condition);

Daemon& add_store(Daemon& daemon, const Shards& shards, const std::string& timeout = "60s");

}  // namespace tessera::test
