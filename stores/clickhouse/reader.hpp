#pragma once

#include "stores/common/reading.hpp"

namespace tessera::stores {

/// Reads a database of the clickhouse store, at http(s)://HOST:PORT[/?KEY=VALUE&...].
std::unique_ptr<Reader> open_clickhouse(const ReaderSettings& settings);

}  // namespace tessera::stores
