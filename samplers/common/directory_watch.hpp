// Noticing devices and mounts that come and go, without allocating while none does.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "samplers/common/kernel_file.hpp"
#include "samplers/common/scan.hpp"

namespace tessera::samplers {

/// Remembers the directories that a survey listed, and repeats the survey when one of them changes.
/// It rereads them, since inotify sees nothing that the kernel itself does to sysfs.
class DirectoryWatch {
 public:
  DirectoryWatch() = default;
  explicit DirectoryWatch(Hold hold) : hold_(hold) {}

  /// Calls survey() the first time, after it has thrown, and when a directory that it listed has
  /// appeared, gone, been replaced or holds other names.
  template <class Survey>
  void refresh(Survey survey) {
    if (surveyed_ && !changed()) return;
    surveyed_ = false;
    directories_.clear();
    survey();
    surveyed_ = true;
  }

  /// For a survey: the names in a directory, with "dimm2" before "dimm10". A directory that is
  /// missing or forbidden has none.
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
  bool surveyed_ = false;
};

}  // namespace tessera::samplers
