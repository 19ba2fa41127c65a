#include "stores/csv/data_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "stores/csv/file_names.hpp"

namespace tessera::stores {
namespace {

constexpr int open_flags = O_RDWR | O_APPEND | O_CLOEXEC | O_NOFOLLOW;

struct stat status_of(const Fd& fd, const std::string& path) {
  struct stat status{};
  if (fstat(fd.get(), &status) != 0) throw_errno("cannot examine " + path);
  return status;
}

/// Never lengthens the file.
bool cut_to(const Fd& fd, uint64_t size) {
  const off_t end = lseek(fd.get(), 0, SEEK_END);
  if (end < 0) return false;
  if (std::cmp_less_equal(end, size)) return true;
  return ftruncate(fd.get(), static_cast<off_t>(size)) == 0 && fdatasync(fd.get()) == 0;
}

}  // namespace

void write_all(const Fd& fd, std::string_view bytes, const std::string& path) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(fd.get(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) throw_errno("cannot write " + path);
    if (written > 0) bytes.remove_prefix(written);
  }
}

DataFile::DataFile(const std::string& directory, FileState committed)
    : path_(directory + "/" + committed.name),
      committed_(std::move(committed)),
      written_(committed_) {}

DataFile::~DataFile() {
  // Only the descriptor still leads to a file that was moved. Otherwise restore() tries again.
  if (fd_) cut_to(fd_, committed_.size);
}

bool DataFile::restore() {
  if (committed_.size == 0) {
    if (unlink(path_.c_str()) != 0 && errno != ENOENT) throw_errno("cannot remove " + path_);
    return false;
  }
  const Fd fd(::open(path_.c_str(), open_flags));
  if (!fd && (errno == ENOENT || errno == ELOOP)) return false;
  if (!fd) throw_errno("cannot open " + path_);
  if (tail_digest(fd) != committed_.tail) return false;
  if (!cut_to(fd, committed_.size)) throw_errno("cannot cut the uncommitted end of " + path_);
  inode_ = status_of(fd, path_).st_ino;
  return true;
}

bool DataFile::is_untouched() const {
  struct stat status{};
  return lstat(path_.c_str(), &status) == 0 && status.st_ino == inode_ &&
         std::cmp_equal(status.st_size, written_.size);
}

void DataFile::append(std::string_view lines) {
  if (!fd_) {
    fd_.reset(
        ::open(path_.c_str(), open_flags | (written_.size == 0 ? O_CREAT | O_EXCL : 0), 0666));
    if (!fd_) throw_errno("cannot open " + path_);
  }
  write_all(fd_, lines, path_);
  written_.size += lines.size();
  const struct stat status = status_of(fd_, path_);
  inode_ = status.st_ino;
  if (const auto size = static_cast<uint64_t>(status.st_size); size != written_.size) {
    // The lines may stand in an emptied file, without a header. They will come again.
    if (size >= lines.size()) cut_to(fd_, size - lines.size());
    throw std::runtime_error(path_ + " was changed by another program while it was written");
  }
}

void DataFile::sync() {
  if (!fd_) return;
  if (fdatasync(fd_.get()) != 0) throw_errno("cannot sync " + path_);
  written_.tail = tail_digest(fd_);
  fd_.reset();
}

std::string DataFile::tail_digest(const Fd& fd) const {
  char tail[1024];
  const size_t wanted = std::min<uint64_t>(written_.size, sizeof tail);
  const ssize_t got = pread(fd.get(), tail, wanted, static_cast<off_t>(written_.size - wanted));
  if (got < 0) throw_errno("cannot read " + path_);
  return digest({tail, static_cast<size_t>(got)});
}

}  // namespace tessera::stores
