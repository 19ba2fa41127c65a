// The table of layouts that each file has, so that it can be read without the others.
#pragma once

#include <map>

#include "stores/history/format.hpp"

namespace tessera::history {

struct StoredLayout {
  SchemaPtr layout;
  Period period;  ///< Of the samples that were ever written with it.
};

/// Those of samples, and not of figures, oldest first. Throws FormatError.
std::vector<StoredLayout> read_layouts(const sqlite::Database& database);
/// Throws FormatError, also if the file lacks it.
SchemaPtr read_layout(const sqlite::Database& database, int64_t hash);

/// What one transaction changes in the table.
class LayoutChanges {
 public:
  /// `samples` is negative for some that are removed. The layout may then be null.
  void add(int64_t hash, const SchemaPtr& layout, const std::string& filed_under, Period period,
           int64_t samples);
  void save(const sqlite::Database& database) const;

 private:
  struct Change {
    int64_t hash;
    SchemaPtr layout;
    std::string filed_under;
    Period period;
    int64_t samples;
  };

  std::vector<Change> changes_;  ///< In the order of their first coming.
  std::map<int64_t, size_t> indexes_;
};

}  // namespace tessera::history
