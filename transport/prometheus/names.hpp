// Tessera's metrics under Prometheus's conventions: snake case, base units, and _total.
#pragma once

#include <string>
#include <vector>

#include <tessera/schema.hpp>

#include "transport/prometheus/saved_table.hpp"

namespace tessera::prometheus {

/// How one metric of a schema is exposed.
struct Exposed {
  std::string family;
  std::string help;
  const Metric* metric;
  size_t cell;  ///< From the start of the set's own values, or of a row.
  bool of_rows;
  /// The value in the base unit is that in the metric's, times `factor`, times 10 to the
  /// `exponent`.
  uint64_t factor = 1;
  int exponent = 0;
  const Schema* schema = nullptr;
};

/// The results point into the schema. Two of them may have one family, until settle_clashes().
std::vector<Exposed> expose(const Schema& schema);

/// A family belongs to the metric that had it first, and to none if several came at once. The
/// others get a digest of their own names into theirs. `owners` remembers whose each family is.
void settle_clashes(const std::vector<Exposed*>& metrics, SavedTable& owners);

/// The label for a schema's rows.
std::string row_label_name(const Schema& schema);

}  // namespace tessera::prometheus
