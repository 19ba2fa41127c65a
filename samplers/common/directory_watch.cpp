#include "samplers/common/directory_watch.hpp"

#include <algorithm>
#include <cstring>

namespace tessera::samplers {
namespace {

/// Reads the directory from its start, and returns the digest. Keeps the names if asked.
size_t read_names(DIR* stream, std::vector<std::string>* names) {
  rewinddir(stream);
  size_t digest = 0;
  while (const dirent* entry = readdir(stream)) {
    const std::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    digest += std::hash<std::string_view>()(name);
    if (names != nullptr) names->emplace_back(name);
  }
  return digest;
}

}  // namespace

std::vector<std::string> DirectoryWatch::list(const std::string& path) {
  Directory& directory = directories_.emplace_back(Directory{path, stamp_of(path)});
  directory.stream.reset(opendir(path.c_str()));
  std::vector<std::string> names;
  if (!directory.stream) {
    const int error = errno;
    if (!is_lasting(error)) throw_errno("cannot list " + path, error);
    return names;
  }
  directory.digest = read_names(directory.stream.get(), &names);
  std::sort(names.begin(), names.end(), [](const std::string& left, const std::string& right) {
    return strverscmp(left.c_str(), right.c_str()) < 0;
  });
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

bool DirectoryWatch::changed() {
  return std::any_of(directories_.begin(), directories_.end(), [](const Directory& directory) {
    return stamp_of(directory.path) != directory.stamp ||
           (directory.stream && read_names(directory.stream.get(), nullptr) != directory.digest);
  });
}

}  // namespace tessera::samplers
