// The servers that a store writes to, and how several stores agree on their tables.
//
// A store gives a column a meaning by adding a change to the oldest server's catalogue, in one
// statement that does nothing if the catalogue has grown since it was read. It then copies the
// change to the other servers, and makes the column. Any store finishes what another has begun.
// No value is written before every server has been seen with the same catalogue, free of clashes.
// A replica that is away, or has not loaded a table, is left out of all this, and catches up later.
#pragma once

#include <string>
#include <vector>

#include "stores/clickhouse/layout_plan.hpp"
#include "stores/clickhouse/tables.hpp"
#include "stores/clickhouse/topology.hpp"

namespace tessera::clickhouse {

class Cluster {
 public:
  /// Gives every server the tables and columns that any has. `name` is empty for a single server.
  Cluster(const std::vector<std::string>& urls, std::string name, const Access& access);

  /// Returns once all servers have the layout's tables and columns. Throws Rejected, having changed
  /// nothing, if they cannot hold it.
  LayoutPlan place(const Schema& schema);

  /// Looks at the servers again.
  void refresh();
  /// See describe_unused().
  const std::string& unused() const { return unused_; }
  /// The URLs of the servers that have come back without their data.
  const std::set<std::string>& emptied() const { return emptied_; }

  const std::string& name() const { return name_; }
  const Catalogue& catalogue() const { return catalogue_; }
  Topology& topology() { return topology_; }
  std::vector<Server>& servers() { return topology_.servers(); }

 private:
  /// Repeats `step`, on a fresh view of a catalogue that all servers share, until it returns true.
  void settle(const std::function<bool()>& step);
  void survey_servers();
  bool build_catalogues();
  bool share_changes();
  void propose(const std::vector<Change>& changes);
  bool build_tables(const LayoutPlan& needed);
  bool build_job_index();
  bool build_everywhere(TableDesign design);
  bool build_in_shard(const Topology::Shard& shard, const TableDesign& design);
  bool is_built(const TableUse& use);
  bool overflows_anywhere(const std::string& table);
  bool exists_anywhere(const std::string& table) const;

  std::string name_;
  Topology topology_;
  std::vector<Survey> surveys_;  ///< One for each server.
  Catalogue catalogue_;
  std::string unused_;
  std::set<std::string> emptied_;
};

}  // namespace tessera::clickhouse
