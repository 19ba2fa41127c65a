#pragma once

#include <sys/stat.h>

#include <cerrno>
#include <string>

namespace tessera {

/// Whether `path` still names the file that `fd` has open.
inline bool is_same_file(int fd, const std::string& path) {
  struct stat opened{};
  struct stat named{};
  return fstat(fd, &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

/// Whether a file is known not to be there. One that cannot be looked at may be.
inline bool is_missing(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) != 0 && errno == ENOENT;
}

}  // namespace tessera
