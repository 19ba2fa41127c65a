#include "stores/sqlite/sample_table.hpp"

#include <utility>

#include "stores/sqlite/catalogue.hpp"
#include "stores/sqlite/overflow.hpp"

namespace tessera::sqlite {
namespace {

/// Passing over this many samples takes about as long as deleting a row.
constexpr int64_t passes_per_row = 16;

/// Deletes a table's first row if its sample is gone, as after a site's own DELETE.
std::string remove_orphan_sql(const std::string& part, const std::string& samples) {
  return "DELETE FROM " + sql_name(part) + " WHERE rowid = (SELECT rowid FROM (SELECT rowid, " +
         key_columns + " FROM " + sql_name(part) +
         " ORDER BY rowid LIMIT 1) AS p WHERE NOT EXISTS (SELECT 1 FROM " + sql_name(samples) +
         " WHERE " + second_sql + " = p." + second_sql + " AND (" + key_columns +
         ") = (p.time_ns, p.producer, p.set_name, p.epoch, p.seq)))";
}

}  // namespace

SampleTable::SampleTable(const Database& database, std::string name,
                         const std::vector<std::string>& parts)
    : name_(std::move(name)),
      first_(database, "SELECT min(rowid) FROM " + sql_name(name_)),
      last_(database, "SELECT max(rowid) FROM " + sql_name(name_) + " WHERE rowid <= ?"),
      latest_(database,
              "SELECT CASE count(*) WHEN ?1 THEN max(time_ns) END FROM (SELECT time_ns FROM " +
                  sql_name(name_) + " WHERE rowid <= ?2 ORDER BY rowid LIMIT ?1)"),
      list_(database, std::string("SELECT ") + key_columns + ", rowid FROM " + sql_name(name_) +
                          " WHERE rowid BETWEEN ? AND ? ORDER BY rowid"),
      remove_(database, "DELETE FROM " + sql_name(name_) +
                            " WHERE rowid BETWEEN ?1 AND ?2 AND (?3 IS NULL OR producer = ?3)") {
  for (const std::string& part : parts) {
    parts_.push_back({{database, "DELETE FROM " + sql_name(part) + " WHERE " + second_sql +
                                     " = ? AND (" + key_columns + ") = (?,?,?,?,?)"},
                      {database, remove_orphan_sql(part, name_)}});
  }
}

std::optional<int64_t> SampleTable::first_rowid() {
  return first_.number();
}

std::optional<int64_t> SampleTable::last_rowid(int64_t at_most) {
  return last_.with(at_most).number();
}

std::optional<int64_t> SampleTable::latest_of_first(int64_t count, int64_t last_rowid) {
  return latest_.with(count, last_rowid).number();
}

SampleTable::Removed SampleTable::remove(const Selection& selection, int64_t most_rows) {
  Removed removed;
  int64_t passed = 0;
  for (list_.with(selection.first_rowid, selection.last_rowid);
       removed.rows + passed / passes_per_row < most_rows && list_.step();) {
    const int64_t time_ns = list_.integer(0);
    if (time_ns > selection.last_time_ns) break;
    removed.last_rowid = list_.integer(5);
    if (selection.producer && *selection.producer != list_.text(1)) {
      ++passed;
      continue;
    }
    ++removed.samples;
    ++removed.rows;
    for (Part& part : parts_) {
      removed.rows += part.remove
                          .with(second_of(time_ns), time_ns, list_.text(1), list_.text(2),
                                list_.text(3), list_.integer(4))
                          .run();
    }
  }
  list_.reset();
  removed.rows += passed / passes_per_row;
  if (removed.samples == 0) return removed;
  remove_.with(selection.first_rowid, *removed.last_rowid, selection.producer).run();
  for (Part& part : parts_) {
    for (int64_t left = most_rows; left > 0 && part.remove_orphan.run() > 0; --left) ++removed.rows;
  }
  return removed;
}

SampleTables sample_tables(const Database& database) {
  SampleTables tables;
  for (const StoredSchema& schema : stored_schemas(database)) {
    std::vector<std::string> names = {schema.table, schema.rows_table(),
                                      overflow_table(schema.table),
                                      overflow_table(schema.rows_table())};
    std::erase_if(names, [&](const std::string& name) { return !is_name_taken(database, name); });
    // If somebody has dropped the table of samples, that of their rows stands in for it.
    tables.try_emplace(names.front(), database, names.front(),
                       std::vector(names.begin() + 1, names.end()));
  }
  return tables;
}

}  // namespace tessera::sqlite
