// What the SQL stores share: which table holds a schema, and which column holds a metric.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <tessera/schema.hpp>

namespace tessera::stores {

struct StoredSchema {
  std::string name;
  std::string table;
  std::string row_name;  ///< Empty while no layout has had rows.

  std::string rows_table() const { return table + "__rows"; }
  bool operator==(const StoredSchema&) const = default;
};

struct StoredColumn {
  std::string name;
  Metric metric;  ///< Only a text has a length here: the greatest that any layout gave it.
  std::optional<int64_t> element;  ///< Its index, if the metric is an array.

  bool operator==(const StoredColumn&) const = default;
};

/// Whether the values of two metrics of one name can be read alike.
inline bool can_share_column(const Metric& one, const Metric& other) {
  return widened(one.type) == widened(other.type) &&
         (one.unit == other.unit || one.unit.empty() || other.unit.empty());
}

/// The column, with a description that also fits a metric that can share it.
StoredColumn merged(StoredColumn column, const Metric& metric);

/// These undo name_of(). Their errors begin with `source`, which says where the name was read.
Type type_named(std::string_view name, const std::string& source);
Kind kind_named(std::string_view name, const std::string& source);

/// The size of fields_of(metrics), without making them.
size_t count_fields(const std::vector<Metric>& metrics);

using NameTest = std::function<bool(const std::string&)>;

/// The first of NAME, NAME_2, NAME_3 and so on that `accepts` takes.
std::string first_name(const std::string& name, const NameTest& accepts);

/// How an engine names a table's new columns.
struct ColumnNaming {
  /// Takes a name if it is free, and says whether it was.
  NameTest claim;
  /// The nearest name that the engine allows. Unset if it allows any.
  std::function<std::string(const std::string&)> legalise;
};

/// Where a list of metrics goes in one table.
struct ColumnPlan {
  std::vector<StoredColumn> columns;  ///< One for each field.
  std::vector<size_t> added;          ///< Those of `columns` that the table lacks.
  std::vector<StoredColumn> changes;  ///< What the catalogue must record: changed, then added.
};

/// `stored` are the table's columns, oldest first.
ColumnPlan plan_columns(const std::vector<Metric>& metrics, const std::vector<StoredColumn>& stored,
                        const ColumnNaming& naming);

}  // namespace tessera::stores
