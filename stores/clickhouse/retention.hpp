#pragma once

#include "stores/clickhouse/arrivals.hpp"

namespace tessera::clickhouse {

/// The servers' tables that hold the catalogue's samples, each before that of its rows.
std::vector<std::string> data_tables(const Cluster& cluster);

/// One round of deleting the samples that arrived more than `max_age` ago.
class Retention {
 public:
  /// A deletion that takes longer than `patience` is a problem. All arguments must outlive this.
  Retention(Arrivals& arrivals, const std::map<int64_t, Arrivals::Day>& days, nanoseconds max_age,
            nanoseconds patience);

  void apply(Server& server, const std::string& table, const Partitions& partitions);

  /// Whether it has left some for the next round, so as not to hold up new samples.
  bool was_cut_short() const;
  /// Why something that is due cannot be deleted. Empty if all is well.
  const std::string& problem() const { return problem_; }

 private:
  bool drop(Server& server, const std::string& table, int64_t day);
  std::string all_but_late_sql(int64_t day);
  void delete_where(Server& server, const std::string& table, const std::string& condition);

  Arrivals& arrivals_;
  const std::map<int64_t, Arrivals::Day>& days_;
  nanoseconds max_age_;
  nanoseconds patience_;
  nanoseconds cutoff_;
  std::map<int64_t, std::string> conditions_;
  int dropped_ = 0;
  std::string problem_;
};

}  // namespace tessera::clickhouse
