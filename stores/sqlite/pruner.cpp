#include "stores/sqlite/pruner.hpp"

#include <algorithm>
#include <vector>

#include "stores/sqlite/catalogue.hpp"

namespace tessera::sqlite {
namespace {

constexpr int64_t most_step_rows = 2000;
constexpr int64_t most_freed_pages = 4096;  // given back to the file system by one call

/// Walks all tables of samples from their oldest end.
class OldestFirst {
 public:
  explicit OldestFirst(const Database& database) : database_(database) {}

  /// Deletes about `rows` rows a table at most, none newer than `newest`. Returns how many.
  int64_t delete_some(int64_t rows, int64_t newest) {
    if (tables_.empty()) list_tables();
    // All tables are cut at one time, so that a sample and its rows go together.
    std::optional<int64_t> cut;
    for (Table& table : tables_) {
      if (const std::optional<int64_t> time = table.time_reached.with(newest, rows).number()) {
        cut = std::min(cut.value_or(*time), *time);
      }
    }
    if (!cut) return 0;
    int64_t deleted = 0;
    for (Table& table : tables_) deleted += table.delete_until.with(*cut).run();
    return deleted;
  }

 private:
  struct Table {
    Statement time_reached;
    Statement delete_until;
  };

  void list_tables() {
    for (const StoredSchema& schema : stored_schemas(database_)) {
      for (const std::string& name : {schema.table, schema.rows_table()}) {
        if (!is_name_taken(database_, name)) continue;
        const std::string old_rows = " FROM " + sql_name(name) + " WHERE time_ns <= ?";
        tables_.push_back({{database_, "SELECT max(time_ns) FROM (SELECT time_ns" + old_rows +
                                           " ORDER BY time_ns LIMIT ?)"},
                           {database_, "DELETE" + old_rows}});
      }
    }
  }

  const Database& database_;
  std::vector<Table> tables_;
};

}  // namespace

void prune(const Database& database, const Retention& retention, int64_t most_rows) {
  OldestFirst oldest(database);
  const auto step = [&](int64_t rows, int64_t newest) {
    const int64_t deleted = most_rows > 0 ? oldest.delete_some(rows, newest) : 0;
    most_rows -= deleted;
    return deleted > 0;
  };

  if (retention.max_age) {
    const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
    while (step(most_step_rows, (now - *retention.max_age).count())) continue;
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
