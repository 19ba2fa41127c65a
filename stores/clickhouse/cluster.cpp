#include "stores/clickhouse/cluster.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <thread>

#include <tessera/context.hpp>

#include "stores/clickhouse/overflow.hpp"
#include "stores/clickhouse/site_tables.hpp"

namespace tessera::clickhouse {
namespace {

constexpr int most_rounds = 200;
constexpr int most_refusals = 12;

}  // namespace

std::vector<std::string> checked_urls(const std::vector<std::string>& urls,
                                      const std::string& name) {
  if (urls.empty()) throw BadOption("option 'urls' is empty");
  if (urls.size() > 1 && name.empty()) throw BadOption("several 'urls' need option 'cluster'");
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

Cluster::Cluster(const std::vector<std::string>& urls, std::string name, const Access& access)
    : name_(std::move(name)) {
  for (std::string& url : checked_urls(urls, name_)) servers_.emplace_back(std::move(url), access);
  if (!name_.empty()) check_shards();
  refresh();
}

void Cluster::refresh() {
  settle([&] { return !build_tables({}); });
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
          (use.overflow.empty() || has_overflow(surveys_[0], servers_[0], use.table)));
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
    } catch (const Refusal&) {
      // Another store may be making the same change. Which error that gives depends on the release.
      if (++refusals == most_refusals) throw;
      std::this_thread::sleep_for(std::chrono::milliseconds(random() % (20U * refusals)));
    }
  }
  throw std::runtime_error("the tables of database " + servers_[0].database() + " keep changing");
}

void Cluster::check_shards() {
  for (Server& server : servers_) {
    const std::string answer =
        server.select("SELECT count(), uniqExact(shard_num) FROM system.clusters WHERE cluster = " +
                      sql_text(name_));
    Values values(answer);
    const uint64_t members = values.number();
    const uint64_t shards = values.number();
    if (members == 0) throw BadOption(fmt::format("{} knows no cluster '{}'", server.url(), name_));
    // A replica that missed rows would be read as if it had them all.
    if (members != shards) {
      throw BadOption(fmt::format(
          "cluster '{}' has replicas; name one with a single server in each shard", name_));
    }
    if (shards != servers_.size()) {
      throw BadOption(
          fmt::format("cluster '{}' has {} shards on {}, but 'urls' names {}: list every shard",
                      name_, shards, server.url(), servers_.size()));
    }
  }
}

void Cluster::survey_servers() {
  surveys_.clear();
  std::map<std::string, std::string> urls;
  for (Server& server : servers_) {
    Survey& found = surveys_.emplace_back(survey(server));
    survey_engines(server, found);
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
  for (size_t i = 0; i < servers_.size(); ++i)
    built |= build_catalogue(servers_[i], surveys_[i], name_);
  return built;
}

bool Cluster::share_changes() {
  ChangeSet all;
  for (const Survey& found : surveys_) all.insert(found.changes.begin(), found.changes.end());
  catalogue_ = Catalogue(all);

  bool copied = false;
  for (size_t i = 0; i < servers_.size(); ++i) {
    std::string rows;
    for (const auto& change : all) {
      if (!surveys_[i].changes.contains(change)) rows += change.second;
    }
    if (rows.empty()) continue;
    servers_[i].execute(
        fmt::format("INSERT INTO {} FORMAT RowBinary\n", servers_[i].table(changes_table)) + rows);
    copied = true;
  }
  return copied;
}

void Cluster::propose(const std::vector<Change>& changes) {
  const auto oldest = std::min_element(
      surveys_.begin(), surveys_.end(),
      [](const Survey& one, const Survey& other) { return one.server_id < other.server_id; });
  Server& server = servers_[oldest - surveys_.begin()];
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
  const auto build = [&](const TableDesign& design) {
    for (size_t i = 0; i < servers_.size(); ++i)
      built |= build_table(servers_[i], surveys_[i], design);
  };
  for (const auto& [name, schema] : catalogue_.schemas()) {
    for (const bool of_rows : {true, false}) {
      if (of_rows && schema.row_name.empty()) continue;
      const std::string table = of_rows ? schema.rows_table() : schema.table;
      const TableUse& use = of_rows ? needed.rows : needed.own;
      if (use.table != table && !exists_anywhere(table)) continue;
      const bool overflows =
          (use.table == table && !use.overflow.empty()) || overflows_anywhere(table);
      // A Distributed table must never offer a column that a shard lacks.
      const std::string data = data_table(table, name_);
      build({data, of_rows, &catalogue_.columns(table), overflows});
      if (data != table) build({table, of_rows, &catalogue_.columns(table), overflows, data});
    }
  }
  return built;
}

bool Cluster::overflows_anywhere(const std::string& table) const {
  for (size_t i = 0; i < servers_.size(); ++i) {
    if (has_overflow(surveys_[i], servers_[i], data_table(table, name_))) return true;
  }
  return false;
}

bool Cluster::exists_anywhere(const std::string& table) const {
  return std::any_of(surveys_.begin(), surveys_.end(), [&](const Survey& found) {
    return found.tables.contains(table) || found.tables.contains(data_table(table, name_));
  });
}

}  // namespace tessera::clickhouse
