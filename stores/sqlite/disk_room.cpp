#include "stores/sqlite/disk_room.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

namespace tessera::sqlite {
namespace {

constexpr int64_t mebibyte = 1 << 20;
/// The -wal's reserve is an eighth of the database, within these.
constexpr int64_t least_reserve = mebibyte;
constexpr int64_t most_reserve = 64 * mebibyte;
/// An eighth of the store's room is left to others, up to this.
constexpr int64_t most_left_free = 256 * mebibyte;
constexpr int64_t ample_wal_room = 256 * mebibyte;

std::optional<int64_t> free_beside(const Fd& file) {
  struct statvfs disk{};
  if (fstatvfs(file.get(), &disk) != 0 || disk.f_blocks == 0) return std::nullopt;
  return static_cast<int64_t>(disk.f_bavail) * static_cast<int64_t>(disk.f_frsize);
}

int64_t allocated(const Fd& file) {
  struct stat status{};
  return fstat(file.get(), &status) == 0 ? int64_t{status.st_blocks} * 512 : 0;
}

/// To close a descriptor drops all of the process's locks on its file, SQLite's too. So stores of
/// one database share theirs, and it is closed after the last of their connections.
std::shared_ptr<const Fd> share_descriptor(const std::string& path) {
  static std::mutex mutex;
  static std::map<std::pair<dev_t, ino_t>, std::weak_ptr<const Fd>> descriptors;
  const std::lock_guard lock(mutex);
  std::erase_if(descriptors, [](const auto& entry) { return entry.second.expired(); });
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) throw_errno("cannot open " + path);
  std::weak_ptr<const Fd>& known = descriptors[{status.st_dev, status.st_ino}];
  if (std::shared_ptr<const Fd> file = known.lock()) return file;
  auto file = std::make_shared<const Fd>(::open(path.c_str(), O_RDWR | O_CLOEXEC));
  if (!*file) throw_errno("cannot open " + path);
  known = file;
  return file;
}

}  // namespace

void DiskRoom::measure(const Database& database) {
  if (!file_) file_ = share_descriptor(database.real_path());
  if (!wal_) wal_.reset(::open((database.real_path() + "-wal").c_str(), O_WRONLY | O_CLOEXEC));
  file_size_ = database.file_size();
  reserve();
}

void DiskRoom::reserve() noexcept {
  free_ = free_beside(wal_);
  const int64_t had = std::exchange(wal_allocated_, allocated(wal_));
  if (!free_) return;
  const int64_t wanted = std::min(std::clamp(file_size_ / 8, least_reserve, most_reserve),
                                  std::max(had, (wal_allocated_ + *free_) / 2));
  // The file's size stays, so SQLite sees no change. Not every file system can do this.
  if (wal_allocated_ >= wanted - wanted / 8 ||
      fallocate(wal_.get(), FALLOC_FL_KEEP_SIZE, 0, wanted) != 0)
    return;
  free_ = free_beside(wal_);
  wal_allocated_ = allocated(wal_);
}

std::optional<int64_t> DiskRoom::capacity() const {
  return free_ ? std::optional(file_size_ + *free_) : std::nullopt;
}

/// The file never shrinks for others: a runaway log must not cost the store its history.
int64_t DiskRoom::usable() const {
  const int64_t all = file_size_ + free_.value_or(0);
  return std::max(file_size_, all - std::min(all / 8, most_left_free));
}

std::optional<int64_t> DiskRoom::most_data() const {
  if (!free_) return std::nullopt;
  // What a sample adds is only estimated.
  return usable() - 3 * std::min(most_added(), ample_wal_room / 8);
}

bool DiskRoom::is_tight() const {
  return wal_room() < ample_wal_room;
}

int64_t DiskRoom::most_added() const {
  return free_ ? std::min(wal_room() / 8, usable() / 24) : INT64_MAX;
}

int64_t DiskRoom::wal_room() const {
  return free_ ? wal_allocated_ + *free_ / 2 : INT64_MAX;
}

void DiskRoom::allocate_pages(const Database& database) const {
  const int64_t wanted = database.number("PRAGMA page_count") * database.number("PRAGMA page_size");
  const int64_t size = database.file_size();
  if (wanted <= size) return;
  // SQLite's own SQLITE_FCNTL_SIZE_HINT writes to every block in many builds, which is slow.
  int error = EINTR;
  while (error == EINTR) error = posix_fallocate(file_->get(), size, wanted - size);
  // EINVAL is ZFS's way to say that it cannot do this.
  if (error != 0 && error != EINVAL && error != EOPNOTSUPP)
    throw_errno("cannot grow " + database.path(), error);
}

}  // namespace tessera::sqlite
