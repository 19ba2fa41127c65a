#include "core/journal/syncer.hpp"

#include "core/base/log.hpp"

namespace tessera::journal {

void sync_or_die(const Fd& file) {
  if (fdatasync(file.get()) == 0) return;
  log("cannot sync the journal: {}", strerror(errno));
  _exit(1);
}

Syncer::Syncer(SegmentDirectory& segments, std::function<void()> on_synced)
    : segments_(segments), on_synced_(std::move(on_synced)), thread_([this] { run(); }) {}

Syncer::~Syncer() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void Syncer::written(std::shared_ptr<const Fd> file, const Segment& segment) {
  const std::lock_guard lock(mutex_);
  if (!file_) changed_.notify_one();
  file_ = std::move(file);
  segment_ = segment;
}

void Syncer::hurry() {
  const std::lock_guard lock(mutex_);
  if (!file_ || sync_now_) return;
  sync_now_ = true;
  changed_.notify_one();
}

void Syncer::run() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return stopping_ || file_; });
    changed_.wait_for(lock, group_time, [&] { return stopping_ || sync_now_; });
    if (stopping_) return;
    const std::shared_ptr<const Fd> file = std::exchange(file_, nullptr);
    const Segment segment = segment_;
    sync_now_ = false;

    lock.unlock();
    sync_or_die(*file);
    segments_.publish(segment);
    on_synced_();
    lock.lock();
  }
}

}  // namespace tessera::journal
