// What a store must know of the place where it keeps its files. Nothing here changes anything.
// Paths are absolute, and need not exist yet: the nearest directory above then answers.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

namespace tessera::stores {

/// Samples tell of everyone's jobs, so new stores are closed to others. The umask applies as well.
constexpr mode_t new_file_mode = 0660;
constexpr mode_t new_directory_mode = 0770;

std::string parent_directory(const std::string& path);

/// The bytes that an ordinary user may still fill. Nothing if the file system does not tell.
std::optional<int64_t> free_bytes(const std::string& path);

/// A name such as "NFS", if the path is on a file system that several machines share.
std::optional<std::string> network_file_system(const std::string& path);

/// Throws if no user could make this directory, or write in it: a file is in the way, or the file
/// system is read-only. Rights are not tested, since the daemon may run as another user.
void check_directory(const std::string& directory);

}  // namespace tessera::stores
