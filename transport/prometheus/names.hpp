// Tessera's metrics under Prometheus's conventions: snake case, base units, and _total.
#pragma once

#include <string>
#include <vector>

#include <tessera/schema.hpp>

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
};

/// Each gets a family of its own. They point into the schema.
std::vector<Exposed> expose(const Schema& schema);

/// The label for a schema's rows.
std::string row_label_name(const Schema& schema);

}  // namespace tessera::prometheus
