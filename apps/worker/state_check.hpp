#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <array>

#include <tessera/fd.hpp>

#include "core/base/file_identity.hpp"
#include "core/base/files.hpp"
#include "core/journal/journal.hpp"
#include "core/supervisor/sockets.hpp"

namespace tessera::worker {

/// Notices that somebody has removed the journal or the control socket.
class StateCheck {
 public:
  /// The journal must be open, so that its directory is there.
  StateCheck(const journal::Journal& journal, const std::string& journal_dir, Nanos every)
      : journal_(journal),
        control_path_(control_socket_path(parent_of(journal_dir))),
        directories_{Directory(parent_of(journal_dir)), Directory(journal_dir)},
        every_(every) {}

  /// It looks at most once in `every`, and is false in between.
  bool finds_loss(Nanos now) {
    if (now < next_look_) return false;
    next_look_ = now + every_;
    // With cold caches, following the paths costs a fifth of the worker's round. So that is done
    // when a directory has changed, and every 15 s for what happens further up.
    for (Directory& directory : directories_) {
      if (directory.has_changed()) next_walk_ = now;
    }
    if (now < next_walk_) return false;
    if (journal_.was_removed() || is_missing(control_path_)) return true;
    next_walk_ = now + 15s;
    return false;
  }

 private:
  class Directory {
   public:
    explicit Directory(const std::string& path) : fd_(open(path.c_str(), O_PATH | O_CLOEXEC)) {}

    /// Whether it was renamed, or gained or lost an entry, since the last call.
    bool has_changed() {
      struct stat status{};
      if (fstat(fd_.get(), &status) != 0) return true;
      const Nanos time =
          std::chrono::seconds(status.st_ctim.tv_sec) + Nanos(status.st_ctim.tv_nsec);
      // A second change within the file system's tick would leave the time as it is.
      const bool may_hide_another = std::chrono::abs(wall_now() - time) < 100ms;
      return std::exchange(changed_at_, may_hide_another ? 0ns : time) != time;
    }

   private:
    Fd fd_;
    Nanos changed_at_{};
  };

  const journal::Journal& journal_;
  std::string control_path_;
  std::array<Directory, 2> directories_;
  Nanos every_;
  Nanos next_look_{};
  Nanos next_walk_{};
};

}  // namespace tessera::worker
