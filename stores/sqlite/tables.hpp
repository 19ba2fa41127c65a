// Finding, making and widening the tables that hold a layout.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include <tessera/schema.hpp>

#include "stores/sqlite/database.hpp"

namespace tessera::sqlite {

/// The columns that come before those of the metrics, in order.
std::vector<std::string> fixed_columns(bool of_rows);

/// A table, and its column for each of a layout's fields.
struct Placement {
  struct Column {
    std::string name;
    bool overflows = false;  ///< Then it is a key in the table's overflow, and no real column.
  };

  std::string table;
  std::vector<Column> columns;
};

struct Placements {
  Placement own;
  Placement rows;  ///< Empty for a layout without a table.
};

/// Needs a write transaction. `now` is by the store's clock. Throws Rejected, having changed
/// nothing, if the layout has more columns than a statement of this SQLite can fill.
Placements place_layout(const Database& database, const Schema& schema,
                        std::chrono::nanoseconds now);

}  // namespace tessera::sqlite
