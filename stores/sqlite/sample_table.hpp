// Deleting whole samples in the order in which they came, which is that of their rowids.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "stores/sqlite/database.hpp"

namespace tessera::sqlite {

/// A table with a row for each sample, and the tables that hold the rest of those samples.
class SampleTable {
 public:
  struct Selection {
    int64_t first_rowid = INT64_MIN;
    int64_t last_rowid = INT64_MAX;
    std::optional<std::string> producer;  ///< Others' samples are passed over.
    int64_t last_time_ns = INT64_MAX;     ///< It ends before the first sample with a later stamp.
  };

  struct Removed {
    int64_t samples = 0;
    int64_t rows = 0;
    std::optional<int64_t> last_rowid;  ///< Of the last sample that was deleted or passed over.
  };

  SampleTable(const Database& database, std::string name, const std::vector<std::string>& parts);

  const std::string& name() const { return name_; }

  std::optional<int64_t> first_rowid();
  std::optional<int64_t> last_rowid(int64_t at_most = INT64_MAX);
  /// The latest stamp among the first `count` samples. Nothing if there are fewer up to the rowid.
  std::optional<int64_t> latest_of_first(int64_t count, int64_t last_rowid);

  /// Stops after the sample with which it reaches `most_rows`.
  Removed remove(const Selection& selection, int64_t most_rows);

 private:
  struct Part {
    Statement remove;
    Statement remove_orphan;
  };

  std::string name_;
  Statement first_;
  Statement last_;
  Statement latest_;
  Statement list_;
  Statement remove_;
  std::vector<Part> parts_;
};

/// By name.
using SampleTables = std::map<std::string, SampleTable>;

SampleTables sample_tables(const Database& database);

}  // namespace tessera::sqlite
