// What a report draws of each schema.
#pragma once

#include <functional>

#include "apps/derive/indicators.hpp"
#include "apps/query/store_reader.hpp"

namespace tessera::report {

struct Plot {
  std::string title;
  std::string schema;
  std::vector<std::string> metrics;  ///< Patterns of those that it needs.
  std::string unit;
  std::string row_name;  ///< Empty if it has no map by row.
  /// Of a sample whose counters are rates.
  std::function<derive::Figure(const Sample&, derive::Row)> figure;
  bool needs_rates = true;  ///< If false, it may also take a sample as it is.
  /// If set, a node's figure is the sum of these, and `figure` is asked only about rows.
  std::function<derive::Parts(const Sample&)> parts;
};

/// The usual figures of the schemas that are known, and the first metric of each other one.
std::vector<Plot> default_plots(const std::vector<query::SchemaSummary>& schemas);

/// `typed` is SCHEMA, or SCHEMA:PATTERN with commas between several. Throws UsageError.
std::vector<Plot> chosen_plots(const std::vector<query::SchemaSummary>& schemas,
                               const std::string& typed);

}  // namespace tessera::report
