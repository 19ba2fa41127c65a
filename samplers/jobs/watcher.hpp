// One descriptor that becomes readable when a watched directory or file changes, or a time comes.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>

#include <tessera/context.hpp>
#include <tessera/fd.hpp>

#include "samplers/common/timer.hpp"

namespace tessera::samplers::jobs {

using Clock = Timer::Clock;

/// Notes that something has changed, here and in the flags above. It begins raised.
class Flag {
 public:
  explicit Flag(Flag* above = nullptr) : above_(above) {}

  void raise() {
    for (Flag* flag = this; flag != nullptr; flag = flag->above_) flag->raised_ = true;
  }
  bool take() { return std::exchange(raised_, false); }

  uint64_t removals = 0;  ///< Of subdirectories. It rises by more than one if events were lost.

 private:
  Flag* above_;
  bool raised_ = true;
};

class Watcher {
 public:
  explicit Watcher(Context context);

  int descriptor() const { return epoll_.get(); }
  /// Raises the flags of all that has changed, and returns whether anything has. It neither waits
  /// nor allocates.
  bool drain();
  size_t directory_count() const { return directories_.size(); }
  /// Keeps the descriptor readable from that time until the next call.
  void set_alarm(std::optional<Clock::time_point> time) { timer_.set(time); }

 private:
  friend class Watch;

  bool add(int fd, uint32_t events, void* target) const;
  void read_notices();

  Context context_;
  Fd epoll_;
  Fd inotify_;
  Timer timer_;
  std::multimap<int, Flag*> directories_;  ///< Two paths to one directory share a number.
};

/// Raises a flag for as long as it lasts. If it could not be set up, it is not active.
class Watch {
 public:
  /// For subdirectories that come and go and, if `writes`, for files that a process has written.
  Watch(Watcher& watcher, Flag& flag, const std::string& directory, bool writes);
  /// For each time that the kernel signals one of epoll's `events` on the descriptor.
  Watch(Watcher& watcher, Flag& flag, Fd fd, uint32_t events);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  bool active() const { return number_ >= 0 || fd_; }
  int fd() const { return fd_.get(); }

 private:
  Watcher& watcher_;
  Flag& flag_;
  int number_ = -1;
  Fd fd_;
};

}  // namespace tessera::samplers::jobs
