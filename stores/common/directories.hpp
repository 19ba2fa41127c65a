// Directories whose changes outlast a power cut. Errors name the path and the cause.
#pragma once

#include <string>

#include "stores/common/file_system.hpp"

namespace tessera::stores {

/// Makes lasting the creation, renaming and removal of the directory's files.
void sync_entries(const std::string& directory);

/// Makes the directory, and those above it, where they are missing, closed to others. The path is
/// absolute.
void ensure_directory(const std::string& directory, mode_t mode = new_directory_mode);

}  // namespace tessera::stores
