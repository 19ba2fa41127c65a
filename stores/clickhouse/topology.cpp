#include "stores/clickhouse/topology.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include <tessera/context.hpp>

#include "stores/clickhouse/row_binary.hpp"

namespace tessera::clickhouse {
namespace {

/// Samples wait while a replica that hangs is tried.
constexpr std::chrono::nanoseconds probe_timeout = std::chrono::seconds(2);
/// From here on, the servers' default settings call a replica stale.
constexpr uint64_t most_delay_seconds = 300;
/// A replica that has only just started gives the seconds since 1970.
constexpr uint64_t unknown_delay_seconds = 1'000'000'000;

std::string replicas_source(const Server& server) {
  return "system.replicas WHERE database = " + sql_text(server.database());
}

/// A replica that has lost ZooKeeper still answers, but takes no insert.
void require_writable(Server& server) {
  const std::string answer =
      server.select("SELECT table FROM " + replicas_source(server) + " AND is_readonly LIMIT 1");
  if (answer.empty()) return;
  throw std::runtime_error(
      fmt::format("{}: table '{}' is read-only, as when ZooKeeper or Keeper cannot be reached",
                  server.url(), Values(answer).text()));
}

std::string macro(Server& server, const char* name) {
  const std::string answer =
      server.select("SELECT substitution FROM system.macros WHERE macro = " + sql_text(name));
  if (!answer.empty()) return Values(answer).string();
  throw BadOption(
      fmt::format("{} has no macro '{}', which a cluster with replicas needs", server.url(), name));
}

}  // namespace

std::vector<std::string> checked_urls(const std::vector<std::string>& urls,
                                      const std::string& cluster) {
  if (urls.empty()) throw BadOption("option 'urls' is empty");
  if (urls.size() > 1 && cluster.empty()) throw BadOption("several 'urls' need option 'cluster'");
  std::vector<std::string> checked;
  for (const std::string& typed : urls) {
    std::string url = server_url(typed);
    if (std::find(checked.begin(), checked.end(), url) != checked.end()) {
      throw BadOption("option 'urls' names the same server twice: " + url);
    }
    checked.push_back(std::move(url));
  }
  return checked;
}

Topology::Topology(const std::vector<std::string>& urls, std::string cluster, Access access)
    : urls_(checked_urls(urls, cluster)), cluster_(std::move(cluster)), access_(std::move(access)) {
  connect();
}

void Topology::connect() {
  servers_.clear();
  shards_.clear();
  away_.clear();
  entrance_ = 0;
  size_t shard_count = 1;
  for (const std::string& url : urls_) {
    try {
      Server server(url, access_);
      if (!cluster_.empty()) shard_count = check_cluster(server);
      if (shard_count < urls_.size()) require_writable(server);
      servers_.push_back(std::move(server));
    } catch (const BadOption&) {
      throw;
    } catch (const std::runtime_error& cause) {
      away_.push_back({url, cause.what()});
    }
  }
  if (shard_count < urls_.size()) {
    group_replicas(shard_count);
  } else {
    for (size_t index = 0; index < servers_.size(); ++index) shards_.push_back({index});
  }
  if (shards_.size() >= shard_count) return;
  std::string causes;
  for (const Away& away : away_) causes += (causes.empty() ? "" : "; ") + away.cause;
  throw std::runtime_error(causes);
}

size_t Topology::check_cluster(Server& server) const {
  const std::string answer =
      server.select("SELECT count(), uniqExact(shard_num) FROM system.clusters WHERE cluster = " +
                    sql_text(cluster_));
  Values values(answer);
  const uint64_t members = values.number();
  const uint64_t shards = values.number();
  if (members == 0)
    throw BadOption(fmt::format("{} knows no cluster '{}'", server.url(), cluster_));
  if (members != urls_.size()) {
    throw BadOption(fmt::format(
        "cluster '{}' has {} servers on {}, but 'urls' names {}: list every {}", cluster_, members,
        server.url(), urls_.size(), members == shards ? "shard" : "replica of every shard"));
  }
  return shards;
}

/// The macros say which tables copy each other, and the cluster which are read in each other's
/// place. Where the two disagree, samples would be missed or doubled.
void Topology::group_replicas(size_t shard_count) {
  std::map<std::string, Shard> by_macro;
  std::map<std::string, uint64_t> numbers;
  std::set<std::pair<std::string, std::string>> names;
  for (size_t index = 0; index < servers_.size(); ++index) {
    Server& server = servers_[index];
    const std::string shard = macro(server, "shard");
    if (!names.emplace(shard, macro(server, "replica")).second) {
      throw BadOption(server.url() +
                      " has the same macros 'shard' and 'replica' as another server");
    }
    by_macro[shard].push_back(index);
    // It is 0 on a server that does not know its own address, as behind NAT.
    const uint64_t number = server.number(
        "SELECT toUInt64(maxIf(shard_num, is_local)) FROM system.clusters WHERE cluster = " +
        sql_text(cluster_));
    if (number == 0) continue;
    const auto disagrees = [&](const auto& known) {
      return (known.first == shard) != (known.second == number);
    };
    if (std::any_of(numbers.begin(), numbers.end(), disagrees)) {
      throw BadOption(
          fmt::format("{} is in shard {} of cluster '{}', but its macro 'shard', '{}', "
                      "groups it with other servers",
                      server.url(), number, cluster_, shard));
    }
    numbers[shard] = number;
  }
  if (by_macro.size() > shard_count || (by_macro.size() < shard_count && has_all())) {
    throw BadOption(
        fmt::format("cluster '{}' has {} shards, but its servers' macro 'shard' has {} "
                    "values",
                    cluster_, shard_count, by_macro.size()));
  }
  for (auto& [name, shard] : by_macro) shards_.push_back(std::move(shard));
}

bool Topology::set_aside(const Refusal& refusal) {
  for (Shard& shard : shards_) {
    const auto found = std::ranges::find_if(
        shard, [&](size_t index) { return refusal.is_from(servers_[index].url()); });
    if (found == shard.end() || shard.size() == 1) continue;
    const size_t gone = *found;
    shard.erase(found);
    away_.push_back({servers_[gone].url(), refusal.what()});
    servers_.erase(servers_.begin() + static_cast<ptrdiff_t>(gone));
    for (Shard& other : shards_) {
      for (size_t& index : other) index -= index > gone ? 1 : 0;
    }
    // A server keeps its own shard's rows, but gives the others' to any replica that answers.
    entrance_ = shard.front();
    return true;
  }
  return false;
}

bool Topology::readmit() {
  Access probe = access_;
  probe.timeout = std::min(probe.timeout, probe_timeout);
  for (Away& away : away_) {
    try {
      Server server(away.url, probe);
      require_writable(server);
    } catch (const std::runtime_error& cause) {
      away.cause = cause.what();
      continue;
    }
    connect();
    return true;
  }
  return false;
}

std::string Topology::check_replicas() {
  if (!has_replicas()) return "";
  for (Server& server : servers_) require_writable(server);
  if (!has_all()) {
    return "a replica is away, and no old samples are deleted until it is back: " + away_[0].cause;
  }
  for (const Shard& shard : shards_) {
    for (const size_t index : shard) {
      Server& server = servers_[index];
      const std::string answer = server.select(fmt::format(
          "SELECT table, toUInt64(total_replicas) FROM {} AND (total_replicas != {} OR "
          "absolute_delay BETWEEN {} AND {}) LIMIT 1",
          replicas_source(server), shard.size(), most_delay_seconds, unknown_delay_seconds));
      if (answer.empty()) continue;
      Values values(answer);
      const std::string table = fmt::format("{}: table '{}'", server.url(), values.text());
      const uint64_t replicas = values.number();
      if (replicas == shard.size()) {
        return table + " is over 5 minutes behind its replicas; see system.replication_queue";
      }
      return fmt::format(
          "{} has {} replicas, and its shard {}{}", table, replicas, shard.size(),
          replicas > shard.size() ? "; remove the one that is gone with SYSTEM DROP REPLICA" : "");
    }
  }
  return "";
}

}  // namespace tessera::clickhouse
