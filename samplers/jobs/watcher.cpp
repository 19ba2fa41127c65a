#include "samplers/jobs/watcher.hpp"

#include <sys/epoll.h>
#include <sys/inotify.h>

#include <algorithm>
#include <cstring>
#include <span>

namespace tessera::samplers::jobs {

Watcher::Watcher(Context context) : context_(context), epoll_(epoll_create1(EPOLL_CLOEXEC)) {
  if (!epoll_ || !add(timer_.descriptor(), EPOLLIN, &timer_)) {
    throw_errno("cannot set up the watching of cgroups");
  }
  inotify_.reset(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
  if (!inotify_ || !add(inotify_.get(), EPOLLIN, &inotify_)) {
    context.warn(std::string("cannot watch cgroups: ") + strerror(errno) +
                 "; jobs between two samples are missed, so raise fs.inotify.max_user_instances");
    inotify_.reset();
  }
}

bool Watcher::add(int fd, uint32_t events, void* target) const {
  epoll_event wanted{events, {.ptr = target}};
  return epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &wanted) == 0;
}

bool Watcher::drain() {
  constexpr int batch = 64;
  constexpr int most_batches = 64;
  epoll_event events[batch];
  bool changed = false;
  for (int count = batch, batches = 0; count == batch && batches < most_batches; ++batches) {
    count = epoll_wait(epoll_.get(), events, batch, 0);
    for (const epoll_event& event : std::span(events, std::max(count, 0))) {
      void* const target = event.data.ptr;
      changed = changed || target != &timer_;
      if (target == &inotify_) {
        read_notices();
      } else if (target != &timer_) {
        static_cast<Flag*>(target)->raise();
      }
    }
  }
  return changed;
}

void Watcher::read_notices() {
  constexpr int most_reads = 256;  // so that a flood cannot hold up the other samplers
  alignas(inotify_event) char buffer[8192];
  for (int reads = 0; reads < most_reads; ++reads) {
    const ssize_t size = read(inotify_.get(), buffer, sizeof buffer);
    if (size <= 0) return;
    for (ssize_t at = 0; at < size;) {
      const auto* notice = reinterpret_cast<const inotify_event*>(buffer + at);
      at += static_cast<ssize_t>(sizeof *notice + notice->len);
      const bool lost = (notice->mask & IN_Q_OVERFLOW) != 0;
      const bool removal =
          (notice->mask & IN_ISDIR) && (notice->mask & (IN_DELETE | IN_MOVED_FROM));
      auto [watch, end] = lost ? std::pair(directories_.begin(), directories_.end())
                               : directories_.equal_range(notice->wd);
      for (; watch != end; ++watch) {
        watch->second->raise();
        watch->second->removals += lost ? 2 : removal ? 1 : 0;
      }
    }
  }
}

Watch::Watch(Watcher& watcher, Flag& flag, const std::string& directory, bool writes)
    : watcher_(watcher), flag_(flag) {
  if (!watcher.inotify_) return;
  // IN_MODIFY would also report memory.events, a hundred times a second for a job at its limit.
  const uint32_t mask =
      IN_CREATE | IN_DELETE | IN_MOVE | IN_ONLYDIR | IN_MASK_ADD | (writes ? IN_CLOSE_WRITE : 0);
  number_ = inotify_add_watch(watcher.inotify_.get(), directory.c_str(), mask);
  if (number_ >= 0) {
    watcher.directories_.emplace(number_, &flag);
  } else if (errno == ENOSPC) {
    watcher.context_.warn(
        "cannot watch more cgroups; jobs between two samples are missed, so raise "
        "fs.inotify.max_user_watches");
  }
}

Watch::Watch(Watcher& watcher, Flag& flag, Fd fd, uint32_t events)
    : watcher_(watcher), flag_(flag), fd_(std::move(fd)) {
  if (fd_ && !watcher.add(fd_.get(), events | EPOLLET, &flag)) fd_.reset();
}

Watch::~Watch() {
  // Closing would not be enough while a child process has a copy of the descriptor.
  if (fd_) epoll_ctl(watcher_.epoll_.get(), EPOLL_CTL_DEL, fd_.get(), nullptr);
  if (number_ < 0) return;
  auto& directories = watcher_.directories_;
  const auto [first, end] = directories.equal_range(number_);
  directories.erase(std::find_if(first, end, [&](auto& entry) { return entry.second == &flag_; }));
  // Most kernels keep the watch of a cgroup that has been removed.
  if (!directories.contains(number_)) inotify_rm_watch(watcher_.inotify_.get(), number_);
}

}  // namespace tessera::samplers::jobs
