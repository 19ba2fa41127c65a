#include "stores/sqlite/pruner.hpp"

#include <algorithm>
#include <tuple>
#include <vector>

#include "stores/sqlite/catalogue.hpp"

namespace tessera::sqlite {
namespace {

constexpr int64_t most_step_rows = 2000;
constexpr int64_t most_freed_pages = 4096;  // given back to the file system by one call

/// A place in the index of every table.
struct Cut {
  int64_t second;
  std::string producer;
  int64_t time_ns = INT64_MIN;

  bool operator<(const Cut& other) const {
    return std::tie(second, producer, time_ns) <
           std::tie(other.second, other.producer, other.time_ns);
  }
};

/// Walks all tables of samples from their oldest end.
class OldestFirst {
 public:
  explicit OldestFirst(const Database& database) : database_(database) {}

  /// Deletes about `rows` rows a table at most, all from before `end_second`. Returns how many.
  int64_t delete_some(int64_t rows, int64_t end_second) {
    if (tables_.empty()) list_tables();
    // All tables are cut at one place, so that a sample and its rows go together.
    Cut cut{end_second};
    for (Table& table : tables_) {
      Statement& reach = table.reach.with(end_second, rows - 1);
      if (!reach.step()) continue;
      const int64_t time_ns = reach.integer(0);
      cut = std::min(cut, {second_of(time_ns), std::string(reach.text(1)), time_ns});
      reach.reset();
    }
    int64_t deleted = 0;
    for (Table& table : tables_) {
      deleted += table.delete_seconds.with(cut.second).run();
      deleted += table.delete_within_second.with(cut.second, cut.producer, cut.time_ns).run();
    }
    return deleted;
  }

 private:
  struct Table {
    Statement reach;
    Statement delete_seconds;
    Statement delete_within_second;
  };

  void list_tables() {
    for (const StoredSchema& schema : stored_schemas(database_)) {
      for (const std::string& name : {schema.table, schema.rows_table()}) {
        if (!is_name_taken(database_, name)) continue;
        const std::string where_second = " FROM " + sql_name(name) + " WHERE " + second_sql;
        tables_.push_back(
            {{database_, "SELECT time_ns, producer" + where_second + " < ? ORDER BY " + second_sql +
                             ", producer, time_ns LIMIT 1 OFFSET ?"},
             {database_, "DELETE" + where_second + " < ?"},
             {database_, "DELETE" + where_second +
                             " = ?1 AND producer <= ?2 AND (producer < ?2 OR time_ns <= ?3)"}});
      }
    }
  }

  const Database& database_;
  std::vector<Table> tables_;
};

}  // namespace

void prune(const Database& database, const Retention& retention, int64_t most_rows) {
  OldestFirst oldest(database);
  const auto step = [&](int64_t rows, int64_t end_second) {
    const int64_t deleted = most_rows > 0 ? oldest.delete_some(rows, end_second) : 0;
    most_rows -= deleted;
    return deleted > 0;
  };

  if (retention.max_age) {
    const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
    while (step(most_step_rows, second_of((now - *retention.max_age).count()))) continue;
  }
  if (!retention.max_bytes) return;

  const int64_t most_pages = *retention.max_bytes / database.number("PRAGMA page_size");
  const auto pages = [&] { return database.number("PRAGMA page_count"); };
  const auto used_pages = [&] { return pages() - database.number("PRAGMA freelist_count"); };
  // Even of the widest rows, one step takes only a small share of a small database.
  const int64_t rows = std::clamp<int64_t>(*retention.max_bytes >> 18, 1, most_step_rows);
  // A tenth stays free, so that the next commit reuses pages and the file need not grow.
  while (used_pages() > most_pages - most_pages / 10 && step(rows, INT64_MAX)) continue;
  if (const int64_t excess = std::min(pages() - most_pages, most_freed_pages); excess > 0) {
    database.execute("PRAGMA incremental_vacuum(" + std::to_string(excess) + ")");
  }
}

}  // namespace tessera::sqlite
