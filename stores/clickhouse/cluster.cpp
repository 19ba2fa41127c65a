#include "stores/clickhouse/cluster.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <thread>
#include <utility>

#include <tessera/context.hpp>

#include "stores/clickhouse/job_table.hpp"
#include "stores/clickhouse/job_writer.hpp"
#include "stores/clickhouse/names.hpp"
#include "stores/clickhouse/overflow.hpp"
#include "stores/clickhouse/roster.hpp"
#include "stores/clickhouse/site_tables.hpp"

namespace tessera::clickhouse {
namespace {

constexpr int most_rounds = 200;
constexpr int most_refusals = 12;
/// What CREATE TABLE gives on a server that has started without loading that table.
constexpr int has_files_of_table = 117;

}  // namespace

Cluster::Cluster(const std::vector<std::string>& urls, std::string name, const Access& access)
    : name_(std::move(name)), topology_(urls, name_, access) {
  refresh();
}

void Cluster::refresh() {
  // The tables of samples come first, so that a database which is refused gains no index.
  settle([&] { return !build_tables({}) && !build_job_index(); });
  if (!name_.empty()) emptied_ = update_roster(servers(), surveys_);
}

LayoutPlan Cluster::place(const Schema& schema) {
  LayoutPlan plan = plan_layout(schema, catalogue_, surveys_);
  if (plan.changes.empty() && is_built(plan.own) && is_built(plan.rows)) return plan;
  settle([&] {
    // What others have begun comes first, so that a rejection leaves every known table complete.
    if (build_tables({})) return false;
    plan = plan_layout(schema, catalogue_, surveys_);
    if (plan.changes.empty()) return !build_tables(plan);
    propose(plan.changes);
    return false;
  });
  return plan;
}

bool Cluster::is_built(const TableUse& use) {
  return use.table.empty() ||
         (exists_anywhere(use.table) &&
          (use.overflow.empty() || has_overflow(surveys_[0], servers()[0], use.table)));
}

void Cluster::settle(const std::function<bool()>& step) {
  std::random_device random;
  int refusals = 0;
  for (int round = 0; round < most_rounds; ++round) {
    try {
      survey_servers();
      if (build_catalogues() || share_changes() || !step()) continue;
      unused_ = describe_unused(catalogue_, surveys_);
      return;
    } catch (const Refusal& refusal) {
      // Every store gets this answer, so all still agree on the server that takes a change.
      if (refusal.has_code(has_files_of_table) && topology_.set_aside(refusal)) continue;
      // Another store may be making the same change. Which error that gives depends on the release.
      if (++refusals == most_refusals) throw;
      std::this_thread::sleep_for(std::chrono::milliseconds(random() % (20U * refusals)));
    }
  }
  throw std::runtime_error("the tables of database " + servers()[0].database() + " keep changing");
}

void Cluster::survey_servers() {
  surveys_.clear();
  std::map<std::string, std::string> urls;
  for (Server& server : servers()) {
    Survey& found = surveys_.emplace_back(survey(server));
    survey_engines(server, found);
    found.has_replicas = topology_.has_replicas();
    if (found.server_id.empty()) continue;
    if (found.cluster != name_) {
      throw BadOption(fmt::format(
          "{}: database {} was made {}; set option 'cluster' to match, or use another database",
          server.url(), server.database(),
          found.cluster.empty() ? "without a cluster" : "for cluster '" + found.cluster + "'"));
    }
    if (const auto [other, is_new] = urls.try_emplace(found.server_id, server.url()); !is_new) {
      throw BadOption(fmt::format("{} and {} are the same server, or copies of one {}",
                                  other->second, server.url(), format_view));
    }
  }
}

bool Cluster::build_catalogues() {
  bool built = false;
  for (size_t i = 0; i < servers().size(); ++i)
    built |= build_catalogue(servers()[i], surveys_[i], name_);
  return built;
}

bool Cluster::share_changes() {
  ChangeSet all;
  for (const Survey& found : surveys_) all.insert(found.changes.begin(), found.changes.end());
  catalogue_ = Catalogue(all);

  bool copied = false;
  for (size_t i = 0; i < servers().size(); ++i) {
    std::string rows;
    for (const auto& change : all) {
      if (!surveys_[i].changes.contains(change)) rows += change.second;
    }
    if (rows.empty()) continue;
    servers()[i].execute(
        fmt::format("INSERT INTO {} FORMAT RowBinary\n", servers()[i].table(changes_table)) + rows);
    copied = true;
  }
  return copied;
}

void Cluster::propose(const std::vector<Change>& changes) {
  const auto oldest = std::min_element(
      surveys_.begin(), surveys_.end(),
      [](const Survey& one, const Survey& other) { return one.server_id < other.server_id; });
  Server& server = servers()[oldest - surveys_.begin()];
  std::string rows;
  for (const Change& change : changes) rows += change.encoded();
  server.execute_with(
      fmt::format("INSERT INTO {0} SELECT * FROM given WHERE (SELECT count() FROM {0}) = {1}",
                  server.table(changes_table), oldest->change_rows),
      change_columns, rows, "tessera-catalogue-" + server.database());
}

/// A table that was dropped from every server stays away until it is needed.
bool Cluster::build_tables(const LayoutPlan& needed) {
  bool built = false;
  for (const auto& [name, schema] : catalogue_.schemas()) {
    for (const bool of_rows : {true, false}) {
      if (of_rows && schema.row_name.empty()) continue;
      const std::string table = of_rows ? schema.rows_table() : schema.table;
      const TableUse& use = of_rows ? needed.rows : needed.own;
      if (use.table != table && !exists_anywhere(table)) continue;
      const bool overflows =
          (use.table == table && !use.overflow.empty()) || overflows_anywhere(table);
      built |= build_everywhere(
          design_sample_table(table, of_rows, catalogue_.columns(table), overflows));
    }
  }
  return built;
}

/// An index that is new lacks the samples that are there already. That is recorded before it is
/// made.
bool Cluster::build_job_index() {
  const bool misses_samples = !exists_anywhere(job_spans_table) &&
                              std::ranges::any_of(catalogue_.schemas(), [&](const auto& entry) {
                                return exists_anywhere(entry.second.table);
                              });
  share_indexed_since(servers(), misses_samples ? wall_now() : Nanos::min());
  return build_everywhere(design_job_table());
}

/// A Distributed table comes last, since it must never offer a column that a shard lacks.
bool Cluster::build_everywhere(TableDesign design) {
  const std::string outer = std::exchange(design.name, data_table(design.name, name_));
  bool built = false;
  for (const Topology::Shard& shard : topology_.shards()) built |= build_in_shard(shard, design);
  if (design.name == outer) return built;
  design.spreads = std::exchange(design.name, outer);
  for (size_t i = 0; i < servers().size(); ++i)
    built |= build_table(servers()[i], surveys_[i], design);
  return built;
}

/// Replicas pass new columns on by themselves. One that lags would undo what it has not seen, so
/// all stores change a table on the oldest replica among those that have most of it.
bool Cluster::build_in_shard(const Topology::Shard& shard, const TableDesign& design) {
  const auto width = [&](size_t index) {
    const auto found = surveys_[index].tables.find(design.name);
    return found == surveys_[index].tables.end() ? 0 : found->second.size();
  };
  const size_t first = *std::min_element(shard.begin(), shard.end(), [&](size_t one, size_t other) {
    if (width(one) != width(other)) return width(one) > width(other);
    return surveys_[one].server_id < surveys_[other].server_id;
  });
  for (const size_t index : shard)
    require_replicated(servers()[index], surveys_[index], design.name);
  if (build_table(servers()[first], surveys_[first], design)) return true;
  bool built = false;
  for (const size_t index : shard) {
    if (width(index) > 0) continue;
    add_replica(servers()[index], surveys_[index], servers()[first], design.name);
    built = true;
  }
  return built;
}

bool Cluster::overflows_anywhere(const std::string& table) {
  for (size_t i = 0; i < servers().size(); ++i) {
    if (has_overflow(surveys_[i], servers()[i], data_table(table, name_))) return true;
  }
  return false;
}

bool Cluster::exists_anywhere(const std::string& table) const {
  return std::any_of(surveys_.begin(), surveys_.end(), [&](const Survey& found) {
    return found.tables.contains(table) || found.tables.contains(data_table(table, name_));
  });
}

}  // namespace tessera::clickhouse
