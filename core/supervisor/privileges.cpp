#include "core/supervisor/privileges.hpp"

#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <csignal>

#include "core/base/error.hpp"
#include "core/base/files.hpp"

namespace tessera {
namespace {

const passwd& find_user(const std::string& name) {
  const passwd* entry = getpwnam(name.c_str());
  if (entry == nullptr) fail<UsageError>("there is no user '{}'", name);
  return *entry;
}

}  // namespace

void make_private_directory(const std::string& path, const std::string& user) {
  if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) throw_errno("cannot make " + path);
  if (user.empty()) return;
  const passwd& owner = find_user(user);
  // The user may be able to put a link here, to have root give it somebody else's files.
  struct stat status{};
  const bool trusted =
      lstat(path.c_str(), &status) == 0 && S_ISLNK(status.st_mode) && status.st_uid == 0;
  const Fd directory = open_file(path, O_RDONLY | O_DIRECTORY | (trusted ? 0 : O_NOFOLLOW));
  if (fstat(directory.get(), &status) == 0 && status.st_uid == owner.pw_uid) return;
  std::vector<std::string> names = list_directory(fmt::format("/proc/self/fd/{}", directory.get()));
  names.emplace_back(".");
  for (const std::string& name : names) {
    if (fstatat(directory.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        (name != "." && status.st_nlink > 1)) {
      continue;
    }
    if (fchownat(directory.get(), name.c_str(), owner.pw_uid, owner.pw_gid, AT_SYMLINK_NOFOLLOW) !=
        0) {
      throw_errno(fmt::format("cannot give {} to user {}", path, user));
    }
  }
}

void share_directory(const std::string& path, const std::string& user) {
  const passwd& guest = find_user(user);
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || status.st_uid == guest.pw_uid) return;
  if (chown(path.c_str(), status.st_uid, guest.pw_gid) != 0 ||
      chmod(path.c_str(), status.st_mode | S_IRWXG | S_ISVTX) != 0) {
    throw_errno(fmt::format("cannot let user {} write in {}", user, path));
  }
}

void drop_privileges(const std::string& user) {
  if (user.empty()) return;
  const passwd account = find_user(user);
  if (account.pw_uid == geteuid()) return;
  const pid_t parent = getppid();
  if (initgroups(user.c_str(), account.pw_gid) != 0 || setgid(account.pw_gid) != 0 ||
      setuid(account.pw_uid) != 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) {
    throw_errno("cannot become user " + user);
  }
  // A change of user clears the signal that ends this process with its parent.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
}

}  // namespace tessera
