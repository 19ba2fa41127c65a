// The flags that say which stored samples to read. Each reader throws UsageError.
#pragma once

#include "apps/cli/arguments.hpp"
#include "apps/query/store_reader.hpp"

namespace tessera::query {

cli::Flag store_flag();
/// --node, --since, --until and --job.
std::vector<cli::Flag> scope_flags();

/// With the nodes and the period.
Selection read_scope(const cli::Arguments& arguments);
std::optional<std::string> read_job(const cli::Arguments& arguments);

const SchemaSummary& find_schema(const std::vector<SchemaSummary>& schemas,
                                 const std::string& name);
/// Those of the set's own values, and of its rows.
std::vector<std::string> metric_names(const SchemaSummary& schema);

}  // namespace tessera::query
