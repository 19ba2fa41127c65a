#include "stores/sqlite/overflow.hpp"

#include <utility>

namespace tessera::sqlite {
namespace {

constexpr const char* catalogue_name = "tessera__overflow_metrics";

constexpr const char* catalogue_table = R"(
CREATE TABLE IF NOT EXISTS tessera__overflow_metrics (
  id INTEGER PRIMARY KEY,
  table_name TEXT NOT NULL COLLATE NOCASE,
  column_name TEXT NOT NULL COLLATE NOCASE,
  metric TEXT NOT NULL,
  element INTEGER,
  type TEXT NOT NULL,
  text_bytes INTEGER,
  kind TEXT NOT NULL,
  unit TEXT NOT NULL,
  help TEXT NOT NULL,
  used_ns INTEGER NOT NULL,
  UNIQUE (table_name, column_name),
  UNIQUE (table_name, metric, id)
))";

std::string select_sql(const std::string& condition) {
  return std::string("SELECT ") + description_sql + " FROM " + catalogue_name +
         " WHERE table_name = ? AND " + sound_element_sql + condition + " ORDER BY id";
}

}  // namespace

OverflowCatalogue::OverflowCatalogue(const Database& database, std::string table)
    : database_(database), table_(std::move(table)) {
  if (!is_name_taken(database, catalogue_name)) return;
  find_.emplace(database,
                "SELECT 1 FROM tessera__overflow_metrics WHERE table_name = ? AND column_name = ?");
}

bool OverflowCatalogue::has(const std::string& column) {
  return find_ && find_->with(table_, column).number();
}

std::vector<StoredColumn> OverflowCatalogue::columns() const {
  std::vector<StoredColumn> found;
  if (!find_ || !is_name_taken(database_, overflow_table(table_))) return found;
  Statement select(database_, select_sql(""));
  for (select.with(table_); select.step();) found.push_back(read_description(database_, select));
  return found;
}

std::vector<StoredColumn> OverflowCatalogue::columns_of(const std::vector<Metric>& metrics) const {
  std::vector<StoredColumn> found;
  if (!find_) return found;
  Statement select(database_, select_sql(" AND metric = ?"));
  for (const Metric& metric : metrics) {
    for (select.with(table_, metric.name); select.step();)
      found.push_back(read_description(database_, select));
  }
  return found;
}

void OverflowCatalogue::record(const std::vector<StoredColumn>& columns,
                               std::chrono::nanoseconds now) const {
  database_.execute(catalogue_table);
  // A column keeps its id, since readers tell arrays apart by the order of their elements.
  Statement insert(database_, std::string("INSERT OR REPLACE INTO tessera__overflow_metrics (") +
                                  description_sql +
                                  ", table_name, used_ns, id) VALUES (?,?,?,?,?,?,?,?,?,?, "
                                  "(SELECT id FROM tessera__overflow_metrics "
                                  "WHERE table_name = ?9 AND column_name = ?1))");
  for (const StoredColumn& column : columns) {
    bind_description(insert, column).bind(9, table_);
    insert.bind(10, int64_t{now.count()});
    insert.run();
  }
}

std::vector<StoredColumn> all_columns(const Database& database, const std::string& table) {
  std::vector<StoredColumn> columns = stored_columns(database, table);
  for (StoredColumn& column : OverflowCatalogue(database, table).columns())
    columns.push_back(std::move(column));
  return columns;
}

void forget_overflow(const Database& database, std::chrono::nanoseconds before) {
  if (!is_name_taken(database, catalogue_name)) return;
  Statement(database, "DELETE FROM tessera__overflow_metrics WHERE used_ns < ?")
      .with(int64_t{before.count()})
      .run();
}

}  // namespace tessera::sqlite
