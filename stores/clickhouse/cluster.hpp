// The servers that a store writes to, and how several stores agree on their tables.
//
// A store gives a column a meaning by adding a change to the oldest server's catalogue, in one
// statement that does nothing if the catalogue has grown since it was read. It then copies the
// change to the other servers, and makes the column. Any store finishes what another has begun.
// No value is written before every server has been seen with the same catalogue, free of clashes.
#pragma once

#include <string>
#include <vector>

#include "stores/clickhouse/tables.hpp"

namespace tessera::clickhouse {

/// The addresses as Server takes them. Throws BadOption if they do not go with the cluster's name.
std::vector<std::string> checked_urls(const std::vector<std::string>& urls,
                                      const std::string& name);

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

  const std::string& name() const { return name_; }
  const Catalogue& catalogue() const { return catalogue_; }
  std::vector<Server>& servers() { return servers_; }

 private:
  /// Repeats `step`, on a fresh view of a catalogue that all servers share, until it returns true.
  void settle(const std::function<bool()>& step);
  void check_shards();
  void survey_servers();
  bool build_catalogues();
  bool share_changes();
  void propose(const std::vector<Change>& changes);
  bool build_tables(const LayoutPlan& needed);
  bool is_built(const TableUse& use);
  bool overflows_anywhere(const std::string& table) const;
  bool exists_anywhere(const std::string& table) const;

  std::string name_;
  std::vector<Server> servers_;
  std::vector<Survey> surveys_;  ///< One for each server.
  Catalogue catalogue_;
  std::string unused_;
};

}  // namespace tessera::clickhouse
