#pragma once

#include "apps/query/store_reader.hpp"

namespace tessera::query {

/// Reads a database of the sqlite store. The path is absolute, and has no links in it.
std::unique_ptr<StoreReader> open_sqlite(const std::string& path);

}  // namespace tessera::query
