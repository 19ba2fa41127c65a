#include "samplers/common/trusted_open.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <climits>
#include <cstring>
#include <optional>

namespace tessera::samplers {
namespace {

/// The part of a path that is still to be walked. It lies at the end of its buffer, so that a
/// link's target can be put before it.
class RemainingPath {
 public:
  bool prepend(std::string_view text) {
    if (text.size() > start_) return false;
    start_ -= text.size();
    text.copy(buffer_ + start_, text.size());
    return true;
  }

  bool empty() const { return buffer_[start_] == '\0'; }

  /// Removes the first name, which is valid until the next prepend(). A leading slash gives "/".
  const char* take_name() {
    char* name = buffer_ + start_;
    const size_t length = strcspn(name, "/");
    start_ += length + strspn(name + length, "/");
    if (length == 0) return "/";
    name[length] = '\0';
    return name;
  }

 private:
  char buffer_[PATH_MAX]{};
  size_t start_ = PATH_MAX - 1;
};

Fd failure(int error) {
  errno = error;
  return {};
}

/// Refers to an entry without opening or following it.
Fd look_up(const Fd& directory, const char* name) {
  constexpr int flags = O_PATH | O_NOFOLLOW | O_CLOEXEC;
  // Only O_DIRECTORY triggers an automount.
  Fd entry(openat(directory.get(), name, flags | O_DIRECTORY));
  if (!entry && errno == ENOTDIR) entry.reset(openat(directory.get(), name, flags));
  return entry;
}

bool is_in_proc(const Fd& entry) {
  struct statfs system{};
  return fstatfs(entry.get(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

bool prepend_target(const Fd& link, RemainingPath& rest) {
  char target[PATH_MAX];
  const ssize_t length = readlinkat(link.get(), "", target, sizeof target);
  return length > 0 && (rest.empty() || rest.prepend("/")) &&
         rest.prepend({target, static_cast<size_t>(length)});
}

}  // namespace

// Each step starts from a descriptor, so that nothing can be swapped between its check and its use.
Fd open_trusted(const std::string& path, int flags) {
  constexpr int most_links = 40;  // as in the kernel
  RemainingPath rest;
  if (!rest.prepend(path)) return failure(ENAMETOOLONG);
  Fd directory(open(path.starts_with('/') ? "/" : ".", O_PATH | O_CLOEXEC));
  std::optional<uid_t> link_owner;
  struct stat status{};
  const auto is_foreign = [&] { return link_owner && *link_owner != status.st_uid; };

  for (int links = 0; directory && !rest.empty();) {
    const char* name = rest.take_name();
    Fd entry = look_up(directory, name);
    if (!entry || fstat(entry.get(), &status) != 0) return {};
    if (S_ISLNK(status.st_mode)) {
      if (++links > most_links) return failure(ELOOP);
      if (status.st_uid != 0 && status.st_uid != geteuid()) {
        if (is_foreign()) return failure(untrusted_link);
        link_owner = status.st_uid;
      }
      // Only the kernel can follow a link such as /proc/1/root.
      if (!rest.empty() && is_in_proc(entry)) {
        directory.reset(openat(directory.get(), name, O_PATH | O_CLOEXEC));
      } else if (!prepend_target(entry, rest)) {
        return failure(ENAMETOOLONG);
      }
    } else if (!rest.empty()) {
      directory = std::move(entry);
    } else {
      // The owner is checked before the open too, since opening a device can have side effects.
      if (is_foreign()) return failure(untrusted_link);
      Fd file(openat(directory.get(), name, flags | O_NOFOLLOW));
      if (!file || fstat(file.get(), &status) != 0) return {};
      return is_foreign() ? failure(untrusted_link) : std::move(file);
    }
  }
  return directory ? failure(ENOENT) : Fd();
}

}  // namespace tessera::samplers
