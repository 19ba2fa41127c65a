// Whole-file helpers. Each throws an error that names the path and the cause.
#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <tessera/fd.hpp>

namespace tessera {

/// The descriptor closes on exec.
Fd open_file(const std::string& path, int flags, mode_t mode = 0600);

bool path_exists(const std::string& path);

/// Refuses a file of more than `limit` bytes.
std::string read_file(const std::string& path, size_t limit);

/// Returns fewer than `size` bytes only at the end of the file.
size_t read_at(int fd, void* buffer, size_t size, uint64_t offset, const std::string& path);
void write_at(int fd, std::string_view bytes, uint64_t offset, const std::string& path);

/// After a crash the file is the old one or the new one; if `durable`, also after a power cut.
void replace_file(const std::string& path, std::string_view bytes, bool durable);

void sync_directory(const std::string& path);
void make_directories(const std::string& path);

/// The names in a directory, sorted. A missing directory has none.
std::vector<std::string> list_directory(const std::string& path);

std::string parent_of(const std::string& path);

/// `path` made absolute, taking a relative one from `base`, or from the working directory.
std::string absolute_path(const std::string& path, const std::string& base = "");

}  // namespace tessera
