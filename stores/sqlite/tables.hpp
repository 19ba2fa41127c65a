// Finding, making and widening the tables that hold a layout.
#pragma once

#include <string>
#include <vector>

#include <tessera/schema.hpp>

#include "stores/sqlite/database.hpp"

namespace tessera::sqlite {

/// The columns that come before those of the metrics, in order.
std::vector<std::string> fixed_columns(bool of_rows);

/// A table, and its column for each of a layout's fields.
struct Placement {
  std::string table;
  std::vector<std::string> columns;
};

struct Placements {
  Placement own;
  Placement rows;  ///< Empty for a layout without a table.
};

/// Needs a write transaction. Throws Rejected, having changed nothing, if a table would get too
/// many columns.
Placements place_layout(const Database& database, const Schema& schema);

}  // namespace tessera::sqlite
