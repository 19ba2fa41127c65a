#include "samplers/common/kernel_file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <climits>
#include <cstring>

#include <tessera/context.hpp>

namespace tessera::samplers {
namespace {

bool is_made_by_kernel(int fd) {
  struct statfs system{};
  if (fstatfs(fd, &system) != 0) return false;
  const auto type = system.f_type;
  return type == PROC_SUPER_MAGIC || type == SYSFS_MAGIC || type == DEBUGFS_MAGIC ||
         type == CGROUP_SUPER_MAGIC || type == CGROUP2_SUPER_MAGIC;
}

}  // namespace

FileStamp stamp_of(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return {errno};
  return {0, status.st_dev, status.st_ino, status.st_mode, status.st_uid, status.st_gid};
}

std::string link_name(const std::string& path) {
  char target[PATH_MAX];
  const ssize_t length = readlink(path.c_str(), target, sizeof target);
  const std::string_view text(target, std::max<ssize_t>(length, 0));
  return std::string(text.substr(text.rfind('/') + 1));
}

bool is_lasting(int error) {
  return error == ENOENT || error == ENOTDIR || error == ELOOP || error == EACCES ||
         error == EPERM || error == EOPNOTSUPP;
}

std::string_view KernelFile::read() {
  if (const auto content = try_read()) return *content;
  const std::string message = "cannot read " + path_ + ": " + strerror(error_);
  if (error_ == ENOENT || error_ == EACCES || error_ == EPERM) throw Unavailable(message);
  throw std::runtime_error(message);
}

std::optional<std::string_view> KernelFile::try_read() {
  if ((!fd_ || was_replaced()) && !open()) return failed(errno);
  const auto content = read_to_end();
  return content ? content : failed(error_);
}

std::optional<std::string_view> KernelFile::poll() {
  if (!fd_ || error_ != 0 || inode_) {
    const FileStamp before = std::exchange(stamp_, stamp_of(path_));
    if (!fd_ && stamp_ == before && is_lasting(error_)) return std::nullopt;
    const bool held = fd_ && stamp_ == before && inode_.value_or(stamp_.inode) == stamp_.inode;
    if (!held && !open()) return failed(errno);
  }
  return read_to_end();
}

std::optional<std::string_view> KernelFile::read_to_end() {
  const auto fail = [this](int error) {
    error_ = error;
    return std::nullopt;
  };
  // A short read is not the end: seq_file gives a page at a time.
  size_t size = 0;
  while (true) {
    if (size >= too_large_) return fail(EFBIG);
    if (size == buffer_.size()) buffer_.resize(std::max<size_t>(128, 2 * size));
    const ssize_t got =
        pread(fd_.get(), buffer_.data() + size, buffer_.size() - size, static_cast<off_t>(size));
    if (got == 0) break;
    if (got < 0 && errno != EINTR) return fail(errno);
    if (got > 0) size += got;
  }
  // Leave room for counters to gain digits without another allocation.
  if (size > buffer_.size() * 3 / 4) buffer_.resize(2 * buffer_.size());
  error_ = 0;
  return std::string_view(buffer_.data(), size);
}

bool KernelFile::open() {
  // Without O_NONBLOCK, a FIFO in the file's place would hang the open.
  fd_.reset(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!fd_) return false;
  struct stat status{};
  inode_.reset();
  if (!is_made_by_kernel(fd_.get()) && fstat(fd_.get(), &status) == 0) inode_ = status.st_ino;
  return true;
}

bool KernelFile::was_replaced() const {
  struct stat status{};
  return inode_ && (stat(path_.c_str(), &status) != 0 || status.st_ino != *inode_);
}

std::nullopt_t KernelFile::failed(int error) {
  error_ = error;
  fd_.reset();
  return std::nullopt;
}

}  // namespace tessera::samplers
