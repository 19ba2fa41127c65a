// Tessera's metrics under Prometheus's conventions: snake case, base units, and _total.
#pragma once

#include <string>
#include <vector>

#include <tessera/cells.hpp>

#include "analysis/prometheus/number_table.hpp"

namespace tessera::prometheus {

/// The families that every set has, beside those of its metrics.
constexpr const char* sample_time_family = "tessera_sample_timestamp_seconds";
constexpr const char* sample_job_family = "tessera_sample_job_info";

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

  /// The number in cell `at`, in the base unit.
  double value_of(Cells cells, size_t at) const;
};

/// The results point into the schema. Two of them may have one family, until settle_clashes().
std::vector<Exposed> expose(const Schema& schema);

/// A family belongs to the metric that had it first, and to none if several came at once. The
/// others get a digest of their own names into theirs. `owners` remembers whose each family is.
void settle_clashes(const std::vector<Exposed*>& metrics, NumberTable& owners);

/// The label for a schema's rows.
std::string row_label_name(const Schema& schema);

/// Text as a label's value, which must be UTF-8. Other bytes become \xNN, and so do control
/// characters other than the newline.
std::string label_value(std::string_view text);

}  // namespace tessera::prometheus
