#include "stores/sqlite/pruner.hpp"

#include <algorithm>
#include <vector>

namespace tessera::sqlite {

using std::chrono::nanoseconds;

void Allowance::use(int64_t deleted_rows) {
  was_used = true;
  rows -= std::max<int64_t>(deleted_rows, 1);
  is_out_of_room = has_room && !has_room();
}

SampleTable::Removed Pruner::remove(SampleTable& table, const SampleTable::Selection& selection) {
  const SampleTable::Removed removed = table.remove(selection, allowance_.step_rows);
  arrivals_.follow_removal(table, selection.first_rowid,
                           removed.last_rowid.value_or(selection.last_rowid));
  allowance_.use(removed.rows);
  return removed;
}

void Pruner::expire(nanoseconds arrived_by) {
  // A step for each table in turn, so that none waits for a larger one.
  for (bool found = true; found;) {
    found = false;
    for (auto& [name, table] : tables_) {
      if (!allowance_.is_left()) return;
      const std::optional<Mark> mark = arrivals_.find(table);
      if (!mark || mark->arrived > arrived_by) continue;
      remove(table, {.last_rowid = mark->last_rowid});
      found = true;
    }
  }
}

std::optional<nanoseconds> Pruner::oldest_arrival() {
  std::optional<nanoseconds> oldest;
  for (const auto& [name, table] : tables_) {
    const std::optional<Mark> mark = arrivals_.find(table);
    if (mark && (!oldest || mark->arrived < *oldest)) oldest = mark->arrived;
  }
  return oldest;
}

std::optional<int64_t> Pruner::remove_oldest() {
  const std::optional<nanoseconds> oldest = oldest_arrival();
  if (!oldest) return std::nullopt;
  // Among samples that came together, the stamps keep the tables in step with one another.
  std::vector<std::pair<SampleTable*, int64_t>> marked;
  int64_t last_time_ns = INT64_MAX;
  for (auto& [name, table] : tables_) {
    const std::optional<Mark> mark = arrivals_.find(table);
    if (!mark || mark->arrived != *oldest) continue;
    marked.emplace_back(&table, mark->last_rowid);
    last_time_ns =
        std::min(last_time_ns,
                 table.latest_of_first(allowance_.step_rows, mark->last_rowid).value_or(INT64_MAX));
  }
  int64_t samples = 0;
  for (const auto& [table, last_rowid] : marked) {
    if (samples > 0 && !allowance_.is_left()) break;
    samples += remove(*table, {.last_rowid = last_rowid, .last_time_ns = last_time_ns}).samples;
  }
  return samples;
}

int64_t Pruner::remove(const Flood& flood) {
  const SampleTable::Removed removed =
      remove(tables_.at(flood.table), {flood.first_rowid, flood.last_rowid, flood.producer});
  floods_.follow_removal(flood, removed.last_rowid.value_or(flood.last_rowid));
  return removed.samples;
}

}  // namespace tessera::sqlite
