// The key ldms.pull.counters. LDMS does not say which metrics are counters, so a site can.
#pragma once

#include <span>
#include <string>

#include <tessera/schema.hpp>

namespace tessera::ldms {

/// Two shell patterns, which name the metrics that are counters.
struct CounterPattern {
  std::string schema;
  std::string metric;
};

/// Reads SCHEMA:METRIC, or a bare METRIC, which covers every schema. Throws UsageError.
CounterPattern parse_counter_pattern(const std::string& text);

/// Makes counters of the matching numbers, except constants. A pattern may use the schema's name
/// here or `ldms_name`, its name at the source: the two differ for a set with several lists.
void mark_counters(Schema& schema, const std::string& ldms_name,
                   std::span<const CounterPattern> patterns);

}  // namespace tessera::ldms
