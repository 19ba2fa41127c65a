#pragma once

#include "apps/query/store_reader.hpp"

namespace tessera::query {

/// Reads a database of the clickhouse store, at http(s)://HOST:PORT[/?KEY=VALUE&...].
std::unique_ptr<StoreReader> open_clickhouse(const std::string& url);

}  // namespace tessera::query
