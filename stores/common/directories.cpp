#include "stores/common/directories.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <tessera/fd.hpp>

#include "stores/common/file_system.hpp"

namespace tessera::stores {

void sync_entries(const std::string& directory) {
  const Fd fd(::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // Some network file systems answer EINVAL, having made each change lasting at once.
  if (!fd || (fsync(fd.get()) != 0 && errno != EINVAL)) throw_errno("cannot sync " + directory);
}

void ensure_directory(const std::string& directory, mode_t mode) {
  struct stat status{};
  if (stat(directory.c_str(), &status) == 0) {
    if (!S_ISDIR(status.st_mode)) throw_errno("cannot use " + directory, ENOTDIR);
    return;
  }
  const std::string parent = parent_directory(directory);
  if (parent != directory) ensure_directory(parent, mode);
  if (mkdir(directory.c_str(), mode) != 0 && errno != EEXIST) {
    throw_errno("cannot make the directory " + directory);
  }
  sync_entries(parent);
}

}  // namespace tessera::stores
