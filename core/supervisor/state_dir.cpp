#include "core/supervisor/state_dir.hpp"

#include <sys/file.h>
#include <sys/stat.h>

#include <thread>

#include "core/base/clock.hpp"
#include "core/base/error.hpp"
#include "core/base/file_identity.hpp"
#include "core/base/files.hpp"

namespace tessera {

StateDir::StateDir(std::string path) : path_(std::move(path)) {
  lock();
}

bool StateDir::is_locked() const {
  return is_same_file(lock_.get(), path_ + "/lock");
}

void StateDir::lock() {
  // Whatever the umask, the worker's user must be able to pass through to its journal.
  const mode_t mask = umask(022);
  make_directories(path_);
  umask(mask);
  // A file and not the directory: any user who can open a thing can lock it.
  Fd file = open_file(path_ + "/lock", O_RDWR | O_CREAT | O_NOFOLLOW);
  const Nanos deadline = steady_now() + 1s;
  while (flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) throw_errno("cannot lock " + path_);
    if (steady_now() > deadline) fail<StateDirTaken>("another daemon is running in {}", path_);
    std::this_thread::sleep_for(20ms);
  }
  lock_ = std::move(file);
}

// The file holds names that each end in a slash: the one character that no file's name has.
std::set<std::string> StateDir::load_paused() const {
  std::set<std::string> names;
  if (!path_exists(path_ + "/paused")) return names;
  const std::string text = read_file(path_ + "/paused", 1 << 20);
  for (size_t at = 0, end = 0; (end = text.find("/\n", at)) != std::string::npos; at = end + 2) {
    names.insert(text.substr(at, end - at));
  }
  return names;
}

void StateDir::save_paused(const std::set<std::string>& names) const {
  std::string text;
  for (const std::string& name : names) text += name + "/\n";
  replace_file(path_ + "/paused", text, true);
}

}  // namespace tessera
