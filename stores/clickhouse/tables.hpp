// Choosing the tables and columns that hold a layout, and the SQL that makes them.
#pragma once

#include <string>
#include <vector>

#include "stores/clickhouse/catalogue.hpp"

namespace tessera::clickhouse {

/// A table, and its column for each of a layout's fields.
struct TableUse {
  std::string table;
  std::vector<StoredColumn> columns;
};

struct LayoutPlan {
  TableUse own;
  TableUse rows;                ///< Empty for a layout without a table.
  std::vector<Change> changes;  ///< What the catalogue lacks for it.
};

/// Throws Rejected if a table would be too wide. Names that any server has in use are avoided.
LayoutPlan plan_layout(const Schema& schema, const Catalogue& catalogue,
                       const std::vector<Survey>& surveys);

/// The table that holds a server's share of `table`.
std::string data_table(const std::string& table, const std::string& cluster);

/// One table, as each server should have it.
struct TableDesign {
  std::string name;
  bool of_rows = false;
  const std::vector<StoredColumn>* columns = nullptr;
  std::string spreads;  ///< For a Distributed table, the data table. Otherwise empty.
};

/// Makes the table, or adds the columns that it lacks. Returns whether there was anything to do.
bool build_table(Server& server, const Survey& survey, const TableDesign& design);

/// The same for the database and its catalogue.
bool build_catalogue(Server& server, const Survey& survey, const std::string& cluster);

}  // namespace tessera::clickhouse
