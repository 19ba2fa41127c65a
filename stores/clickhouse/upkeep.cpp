#include "stores/clickhouse/upkeep.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "stores/clickhouse/retention.hpp"

namespace tessera::clickhouse {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

constexpr nanoseconds longest_period = 10min;
constexpr nanoseconds look_every = 10s;
constexpr nanoseconds loss_remembered = 1h;
constexpr int periods_for_deleting = 6;

/// The bytes of the rows that have gone since `before`.
int64_t deleted_bytes(const Partitions& before, const Partitions& now) {
  double bytes = 0;
  for (const auto& [key, old] : before) {
    const auto found = now.find(key);
    const int64_t gone = old.rows - (found == now.end() ? 0 : found->second.rows);
    if (gone <= 0) continue;
    bytes +=
        static_cast<double>(old.bytes) * static_cast<double>(gone) / static_cast<double>(old.rows);
  }
  return static_cast<int64_t>(bytes);
}

/// A table that has lost inserts of a day that was being written. Empty if there is none.
std::string find_loss(const Observations::Shard& before, const Partitions& now) {
  for (const auto& [key, old] : before.partitions) {
    if (old.rows == 0 || !before.days_written.contains(key.second)) continue;
    const auto found = now.find(key);
    if (found == now.end() || found->second.first_block > old.first_block ||
        found->second.last_block < old.last_block) {
      return key.first;
    }
  }
  return "";
}

}  // namespace

Upkeep::Upkeep(Context context, Cluster& cluster, Memory& memory)
    : context_(context),
      cluster_(cluster),
      memory_(memory),
      max_age_(context.has("max_age") ? std::optional(context.duration("max_age")) : std::nullopt),
      period_(
          std::clamp<nanoseconds>(max_age_.value_or(nanoseconds::max()) / 16, 1s, longest_period)),
      arrivals_(cluster, memory->clock, period_) {
  memory->forecasts.keep_in(context.state_file());
  look();
  apply_retention();
}

void Upkeep::run() {
  const bool retention_is_due = arrivals_.now() >= next_retention_;
  if (!retention_is_due && arrivals_.now() < next_look_) return;
  if (cluster_.topology().readmit() || !cluster_.unused().empty() || !cluster_.emptied().empty()) {
    cluster_.refresh();
  }
  if (!look()) throw std::runtime_error(memory_->loss);
  if (retention_is_due) apply_retention();
}

StoreHealth Upkeep::health() {
  StoreHealth health{.full_in = full_in_};
  const std::string loss = steady_clock::now() < memory_->loss_ends ? memory_->loss : "";
  for (const std::string& problem :
       {describe_emptied(), loss, replica_problem_, retention_problem_, cluster_.unused()}) {
    if (!problem.empty()) health.problem += (health.problem.empty() ? "" : "; ") + problem;
  }
  return health;
}

std::string Upkeep::describe_emptied() {
  if (cluster_.emptied().empty()) return "";
  const std::string& database = cluster_.servers().front().database();
  return fmt::format(
      "{} came back empty, and has lost the samples of database {}{}; to clear this, truncate "
      "table {} on every server",
      fmt::join(cluster_.emptied(), " and "), database,
      cluster_.topology().has_replicas() ? " that no other replica has" : "", roster_table);
}

bool Upkeep::look() {
  next_look_ = arrivals_.now() + std::min(period_, look_every);
  std::set<std::string> tables;
  for (const DataTable& table : data_tables(cluster_)) tables.insert(table.name);
  replica_problem_ = cluster_.topology().check_replicas();
  if (!replica_problem_.empty()) context_.warn(replica_problem_);
  if (!cluster_.emptied().empty()) context_.warn(describe_emptied());
  full_in_.reset();
  bool is_whole = true;
  for (Server& server : cluster_.servers()) {
    is_whole = look_at(server, tables) && is_whole;
  }
  return is_whole;
}

bool Upkeep::look_at(Server& server, const std::set<std::string>& tables) {
  Observations::Shard& shard = memory_->shards[server.url()];
  Partitions partitions = list_partitions(server);
  // After a long outage, another collector's retention may rightly have taken them.
  const bool may_have_expired = max_age_ && arrivals_.now() - shard.listed_at > *max_age_;
  const bool is_reported = cluster_.emptied().contains(server.url());
  const std::string harmed = may_have_expired || is_reported ? "" : find_loss(shard, partitions);
  if (!harmed.empty()) {
    memory_->loss = fmt::format(
        "{}: table '{}' of database {} has lost samples that were stored, as when it is dropped, "
        "emptied or restored from a backup",
        server.url(), harmed, server.database());
    memory_->loss_ends = steady_clock::now() + loss_remembered;
    context_.warn(memory_->loss);
  }

  std::erase_if(partitions, [&](const auto& entry) { return !tables.contains(entry.first.first); });
  int64_t bytes = 0;
  shard.days_written.clear();
  for (const auto& [key, partition] : partitions) {
    bytes += partition.bytes;
    if (arrivals_.is_writing(key.second)) shard.days_written.insert(key.second);
  }
  const stores::DiskForecast& forecast =
      memory_->forecasts.observe(server.url(), bytes, deleted_bytes(shard.partitions, partitions));
  shard.partitions = std::move(partitions);
  shard.listed_at = arrivals_.now();

  if (const std::optional<int64_t> room = free_space(server, shard.partitions)) {
    // Whole days are dropped, and only while retention works.
    stores::RetentionLimits limits;
    if (max_age_ && retention_problem_.empty()) {
      limits.max_age = std::min<nanoseconds>(*max_age_, nanoseconds::max() - 24h) + 24h;
    }
    const std::optional<nanoseconds> full_in = forecast.full_in(*room, limits);
    if (full_in && (!full_in_ || *full_in < *full_in_)) full_in_ = full_in;
  }
  return harmed.empty();
}

void Upkeep::apply_retention() {
  std::map<int64_t, int64_t> modified_by_day;
  for (const Server& server : cluster_.servers()) {
    for (const auto& [key, partition] : memory_->shards[server.url()].partitions) {
      int64_t& modified = modified_by_day[key.second];
      modified = std::max(modified, partition.modified);
    }
  }
  const std::map<int64_t, Arrivals::Day> days = arrivals_.read(modified_by_day);
  next_retention_ = arrivals_.now() + period_;
  // A replica that is away may be the only one to know of late arrivals.
  if (!max_age_ || !cluster_.topology().has_all()) return;

  Retention retention(arrivals_, days, *max_age_, periods_for_deleting * period_);
  for (const DataTable& table : data_tables(cluster_)) {
    // Replicas delete what one of them does.
    for (const Topology::Shard& shard : cluster_.topology().shards()) {
      Server& server = cluster_.servers()[shard.front()];
      retention.apply(server, table, memory_->shards[server.url()].partitions);
    }
  }
  if (retention.was_cut_short()) next_retention_ = {};
  if (!retention.problem().empty()) context_.warn(retention.problem());
  retention_problem_ = retention.problem();
}

}  // namespace tessera::clickhouse
