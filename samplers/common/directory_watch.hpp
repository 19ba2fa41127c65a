// Notices devices and mounts that come and go, and allocates nothing while none does.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "samplers/common/kernel_file.hpp"
#include "samplers/common/scan.hpp"

namespace tessera::samplers {

/// Remembers the directories that a sampler listed to discover its devices, and repeats the
/// discovery when one of them changes. It rereads them, since inotify does not report the kernel's
/// own changes to sysfs.
class DirectoryWatch {
 public:
  DirectoryWatch() = default;
  explicit DirectoryWatch(Hold hold) : hold_(hold) {}

  /// Calls discover() the first time, after it has thrown, and when a directory that it listed has
  /// appeared, gone, been replaced or holds other names.
  template <class Discover>
  void refresh(Discover discover) {
    if (discovered_ && !changed()) return;
    discovered_ = false;
    directories_.clear();
    discover();
    discovered_ = true;
  }

  /// Lists a directory, with "dimm2" before "dimm10", and watches it from then on. A directory that
  /// is missing or forbidden gives no names.
  std::vector<std::string> list(const std::string& path);

 private:
  struct Directory {
    std::string path;
    FileStamp stamp;
    Fd fd;                         ///< Closed if it is not to be held.
    std::optional<size_t> digest;  ///< The sum of its names' hashes, if it could be opened.
  };

  bool changed();

  Hold hold_ = Hold::always;
  std::vector<Directory> directories_;
  bool discovered_ = false;
};

}  // namespace tessera::samplers
