#pragma once

#include <string>
#include <vector>

namespace tessera::stores {

/// Copies a history store, which may be in use, to a directory that does not exist yet. A damaged
/// file is copied as it is. Returns what is damaged.
std::vector<std::string> back_up_history(const std::string& directory, const std::string& copy);

}  // namespace tessera::stores
