// When the samples came, by the store's own clock. Their stamps may be wrong, and are not asked.
#pragma once

#include <chrono>
#include <optional>

#include "stores/sqlite/sample_table.hpp"

namespace tessera::sqlite {

/// All of a table's samples up to this one had come by this time.
struct Mark {
  int64_t last_rowid;
  std::chrono::nanoseconds arrived;
};

/// The marks in tessera__arrivals. Samples after a table's last mark have only just come. Each mark
/// is at a row that exists, since SQLite uses the highest rowids again once they are deleted.
class Arrivals {
 public:
  /// Makes the table if it is missing, which needs a write transaction.
  explicit Arrivals(const Database& database);

  /// The first mark that covers the row.
  std::optional<Mark> find(const SampleTable& table, int64_t rowid = INT64_MIN);

  /// Marks the samples that have no mark yet.
  void mark(SampleTables& tables, std::chrono::nanoseconds now);
  /// For after samples between these rowids were deleted.
  void follow_removal(SampleTable& table, int64_t first_rowid, int64_t last_rowid);

  /// For when others may have written. Marks are estimated from the stamps where there never were
  /// any, or where they no longer fit, as after a dump and reload.
  void reconcile(SampleTables& tables, std::chrono::nanoseconds now);

 private:
  void add(const std::string& table, Mark mark);

  const Database& database_;
  bool is_new_;
  Statement find_;
  Statement last_;
  Statement add_;
  Statement remove_;
};

}  // namespace tessera::sqlite
