#pragma once

#include <optional>

#include "tests/e2e/site/daemon.hpp"
#include "tests/stores/rig/store_rig.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {

/// Empty if there is no server.
const std::string& clickhouse_server();

#define NEED_CLICKHOUSE() \
  if (clickhouse_server().empty()) SKIP_TEST("clickhouse-server is not installed")

/// Two real ClickHouse servers, 1 and 2, set up as scripts/clickhouse does.
class Shards {
 public:
  /// `settings` are further elements of each server's configuration.
  explicit Shards(const std::string& settings = "");

  /// Returns once it answers.
  void start(int shard);
  void kill(int shard) { servers_[shard - 1].reset(); }
  void signal(int shard, int number) { servers_[shard - 1]->signal(number); }

  std::string url(int shard, const std::string& kind = "url") const;
  /// The store's options for the whole cluster. Those in `changed` replace the usual ones.
  Words options(const Words& changed = {}) const;
  /// The rows that SQL gives, with '|' between the values and NULL spelled out.
  Words sql(const std::string& statement, int shard = 1) const;
  /// `tessera query`, as a user who may only read.
  Outcome query(Words words, const std::string& url = "") const;

  Scratch folder;

 private:
  void launch(int shard);
  void await(int shard);

  std::optional<Process> servers_[2];
};

/// Opens a store, writes the samples and commits them.
void store_all(const Words& options, const std::vector<SampleSpec>& samples);

Daemon& add_store(Daemon& daemon, const Shards& shards, const std::string& timeout = "60s");

}  // namespace tessera::test
