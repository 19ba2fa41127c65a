#pragma once

#include "stores/common/reading.hpp"

namespace tessera::stores {

/// Whether a directory holds any of a history store's files.
bool is_history(const std::string& directory);

/// The location is the store's directory.
std::unique_ptr<Reader> open_history(ReaderSettings settings);

}  // namespace tessera::stores
