#pragma once

#include <set>
#include <stdexcept>
#include <string>

#include <tessera/fd.hpp>

namespace tessera {

struct StateDirTaken : std::runtime_error {
  using runtime_error::runtime_error;
};

/// A daemon's state directory, made if missing and locked against a second daemon.
class StateDir {
 public:
  explicit StateDir(std::string path);

  const std::string& path() const { return path_; }
  std::string journal_dir() const { return path_ + "/journal"; }

  /// False once somebody has removed or moved the directory, or its lock.
  bool is_locked() const;
  /// Makes it if it is missing, and locks it. Throws StateDirTaken if another daemon has it.
  void lock();

  /// The instances that `tessera ctl pause` has paused.
  std::set<std::string> load_paused() const;
  void save_paused(const std::set<std::string>& names) const;

 private:
  std::string path_;
  Fd lock_;
};

}  // namespace tessera
