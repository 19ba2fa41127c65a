#pragma once

#include <map>

#include "stores/clickhouse/runs.hpp"

namespace tessera::stores {

/// Has the server add up the rows of samples, as analysis::RowSum allows.
class RowSums {
 public:
  /// A sample, and how many rows it should have.
  struct Head {
    Pager::Key key;
    uint64_t row_count = 0;
  };

  /// The columns of a table that a sum is made of. None if they are not all plain counters.
  static std::vector<clickhouse::StoredColumn> columns_for(
      const analysis::RowSum& sum, std::vector<clickhouse::StoredColumn> columns);

  /// For each sample, the line of its one row, or nothing if it has lost some of its rows. A line
  /// has a label and a value for each column. Successive calls take samples in the order of time.
  std::vector<std::optional<std::string>> lines_of(clickhouse::Server& server,
                                                   const analysis::RowSum& sum,
                                                   const RunLines& table,
                                                   const std::vector<Head>& heads);

 private:
  /// A producer, set, epoch and seq.
  using Identity = std::tuple<std::string, std::string, std::string, uint64_t>;

  std::vector<Run> find_runs(const std::vector<Head>& heads, uint64_t most_lines,
                             std::vector<size_t>& run_of_head);

  /// Both are of the samples whose successors have not come.
  std::map<Identity, Nanos> times_;
  std::map<Identity, std::map<std::string, uint64_t>> totals_;
};

}  // namespace tessera::stores
