// Checking what a user asks for against what a store holds. Each throws UsageError.
#pragma once

#include "analysis/reader.hpp"

namespace tessera::analysis {

const SchemaSummary& find_schema(const std::vector<SchemaSummary>& schemas,
                                 const std::string& name);

/// Those of the set's own values, and of its rows.
std::vector<std::string> metric_names(const SchemaSummary& schema);

/// Refuses patterns of metrics and rows that can match nothing.
void check_patterns(const SchemaSummary& schema, const Selection& selection);

/// The selected metrics that may be counters, since LDMS does not say what they are.
std::vector<std::string> metrics_of_unknown_kind(const SchemaSummary& schema,
                                                 const Selection& selection);

}  // namespace tessera::analysis
