#include "samplers/common/directory_watch.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstring>

#include "samplers/common/directory_entries.hpp"

namespace tessera::samplers {
namespace {

Fd open_directory(const std::string& path) {
  return Fd(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

/// Reads the directory from its start, and returns the digest. Keeps the names if asked.
size_t read_names(const Fd& directory, std::vector<std::string>* names) {
  size_t digest = 0;
  for_each_entry(directory.get(), [&](const dirent64& entry) {
    const std::string_view name = entry.d_name;
    if (name == "." || name == "..") return;
    digest += std::hash<std::string_view>()(name);
    if (names != nullptr) names->emplace_back(name);
  });
  return digest;
}

}  // namespace

std::vector<std::string> DirectoryWatch::list(const std::string& path) {
  Directory& directory = directories_.emplace_back(Directory{path, stamp_of(path)});
  Fd fd = open_directory(path);
  std::vector<std::string> names;
  if (!fd) {
    const int error = errno;
    if (!is_permanent(error)) throw_errno("cannot list " + path, error);
    return names;
  }
  directory.digest = read_names(fd, &names);
  if (hold_ == Hold::always || is_harmless_to_hold(fd.get())) directory.fd = std::move(fd);
  std::sort(names.begin(), names.end(), [](const std::string& left, const std::string& right) {
    return strverscmp(left.c_str(), right.c_str()) < 0;
  });
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

bool DirectoryWatch::changed() {
  return std::any_of(directories_.begin(), directories_.end(), [](const Directory& directory) {
    if (stamp_of(directory.path) != directory.stamp) return true;
    if (!directory.digest) return false;
    const Fd reopened = directory.fd ? Fd() : open_directory(directory.path);
    return read_names(directory.fd ? directory.fd : reopened, nullptr) != directory.digest;
  });
}

}  // namespace tessera::samplers
