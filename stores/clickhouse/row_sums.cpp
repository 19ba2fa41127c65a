#include "stores/clickhouse/row_sums.hpp"

#include <algorithm>
#include <set>

#include "core/base/format.hpp"
#include "stores/clickhouse/row_binary.hpp"

namespace tessera::stores {
namespace {

using clickhouse::StoredColumn;
using clickhouse::Values;

bool is_among(const std::vector<std::string>& names, const StoredColumn& column) {
  return std::find(names.begin(), names.end(), column.metric.name) != names.end();
}

/// For each sample: its run, its seq, the number of its rows, and each column's growth.
std::string growth_sql(const analysis::RowSum& sum, const std::vector<StoredColumn>& columns,
                       const std::string& source) {
  std::string counts = "1";
  std::string terms;
  std::string sums;
  for (size_t i = 0; i < columns.size(); ++i) {
    const std::string grew = in_run::has_growth(i, columns[i].metric);
    counts += is_among(sum.needed, columns[i])
                  ? " AND " + grew
                  : fmt::format(" AND (NOT {} OR {})", in_run::has(i), grew);
    terms += fmt::format(", if(_counts AND {}, {}, 0) AS _g{}", in_run::has(i),
                         in_run::growth(i, columns[i].metric), i);
    sums += fmt::format(", if(count() = 1, sum(_g{0}), sumIf(_g{0}, _is_part))", i);
  }
  return fmt::format(
      "SELECT _run, _seq, count(){} FROM (SELECT _run, {} AS _seq, row_label != {} AS _is_part, {} "
      "AS _counts{} FROM {}) GROUP BY _run, _seq",
      sums, in_run::seq, clickhouse::sql_text(sum.total_row), counts, terms, source);
}

}  // namespace

std::vector<StoredColumn> RowSums::columns_for(const analysis::RowSum& sum,
                                               std::vector<StoredColumn> columns) {
  std::erase_if(columns, [&](const StoredColumn& column) {
    return !is_among(sum.needed, column) && !is_among(sum.optional, column);
  });
  std::set<std::string> names;
  const auto is_plain = [&](const StoredColumn& column) {
    return column.metric.is_counter() && widened(column.metric.type) == Type::u64 &&
           !column.element && names.insert(column.metric.name).second;
  };
  const auto is_there = [&](const std::string& name) { return names.contains(name); };
  if (!std::ranges::all_of(columns, is_plain) || !std::ranges::all_of(sum.needed, is_there))
    return {};
  return columns;
}

std::vector<Run> RowSums::find_runs(const std::vector<Head>& heads, uint64_t most_lines,
                                    std::vector<size_t>& run_of_head) {
  std::vector<Run> runs;
  std::map<Identity, size_t> open;
  for (const auto& [key, row_count] : heads) {
    const Nanos time(key.time_ns);
    Identity identity(key.producer, key.set, key.epoch, key.seq - 1);
    const auto before = times_.extract(identity);
    const auto follows = open.extract(identity);
    const bool is_new = !follows || runs[follows.mapped()].lines >= most_lines;
    const size_t index = is_new ? runs.size() : follows.mapped();
    auto& [producer, set, epoch, seq] = identity;
    if (is_new)
      runs.push_back({producer, set, epoch, key.seq, 0, {before ? before.mapped() : time}});
    runs[index].last_seq = seq = key.seq;
    runs[index].period.until = time + 1ns;
    runs[index].lines += row_count;
    run_of_head.push_back(index);
    times_[identity] = time;
    open[std::move(identity)] = index;
  }
  return runs;
}

std::vector<std::optional<std::string>> RowSums::lines_of(clickhouse::Server& server,
                                                          const analysis::RowSum& sum,
                                                          const RunLines& table,
                                                          const std::vector<Head>& heads) {
  std::vector<size_t> run_of_head;
  const std::vector<Run> runs = find_runs(heads, table.most_lines(), run_of_head);
  std::map<std::pair<uint64_t, uint64_t>, std::string> growths;
  table.for_each_source(runs, [&](const std::string& source) {
    const std::string answer = server.select(growth_sql(sum, table.columns, source));
    for (Values values(answer); !values.empty();) {
      const std::pair<uint64_t, uint64_t> place{values.number(), values.number()};
      growths[place] = values.take((1 + table.columns.size()) * sizeof(uint64_t));
    }
  });

  std::vector<std::optional<std::string>> lines(heads.size());
  for (size_t i = 0; i < heads.size(); ++i) {
    const Pager::Key& key = heads[i].key;
    auto before = totals_.extract(Identity(key.producer, key.set, key.epoch, key.seq - 1));
    Values growth(growths[{run_of_head[i], key.seq}]);
    if (growth.empty() || growth.number() != heads[i].row_count) continue;
    auto& totals = totals_[Identity(key.producer, key.set, key.epoch, key.seq)];
    if (before) totals = std::move(before.mapped());
    std::string& line = lines[i].emplace();
    clickhouse::put(line, "sum");
    for (const StoredColumn& column : table.columns)
      clickhouse::put_present(line, totals[column.name] += growth.number());
  }
  return lines;
}

}  // namespace tessera::stores
