// Metrics for which a table has no column left. Their values are JSON objects in a second table,
// with the same keys, so that names can come and go without end.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "stores/sqlite/catalogue.hpp"

namespace tessera::sqlite {

inline std::string overflow_table(const std::string& table) {
  return "tessera__overflow__" + table;
}

/// JSON has no number for these.
constexpr std::string_view json_infinity = "Inf";
constexpr std::string_view json_minus_infinity = "-Inf";

/// One table's part of tessera__overflow_metrics, which is made when it is first needed. A column
/// here is a key of the JSON objects.
class OverflowCatalogue {
 public:
  OverflowCatalogue(const Database& database, std::string table);

  /// In any case.
  bool has(const std::string& column);
  /// Oldest first.
  std::vector<StoredColumn> columns() const;
  /// Those that belong to metrics of these names. It takes no longer among very many others.
  std::vector<StoredColumn> columns_of(const std::vector<Metric>& metrics) const;

  /// Adds or updates them, and notes that they are in use at `now`, by the store's clock.
  void record(const std::vector<StoredColumn>& columns, std::chrono::nanoseconds now) const;

 private:
  const Database& database_;
  std::string table_;
  std::optional<Statement> find_;  ///< Unset if nothing has ever overflowed.
};

/// The table's columns, and then those of its overflow.
std::vector<StoredColumn> all_columns(const Database& database, const std::string& table);

/// Removes, for all tables, the overflowing columns that were last recorded before this time.
void forget_overflow(const Database& database, std::chrono::nanoseconds before);

}  // namespace tessera::sqlite
