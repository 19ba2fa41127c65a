#pragma once

#include "stores/common/reading.hpp"

namespace tessera::stores {

/// Reads a database of the sqlite store. The path is absolute, and has no links in it.
std::unique_ptr<Reader> open_sqlite(const std::string& path);

}  // namespace tessera::stores
