#include "samplers/common/kernel_file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <climits>
#include <cstring>

#include <tessera/context.hpp>

#include "samplers/common/trusted_open.hpp"

namespace tessera::samplers {
namespace {

struct statfs file_system_of(int fd) {
  struct statfs system{};
  if (fstatfs(fd, &system) != 0) return {};
  return system;
}

/// These file systems revoke open descriptors when a file is removed, and pin no module for them.
bool revokes_files(const struct statfs& system) {
  const auto type = system.f_type;
  return type == PROC_SUPER_MAGIC || type == SYSFS_MAGIC || type == CGROUP_SUPER_MAGIC ||
         type == CGROUP2_SUPER_MAGIC;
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

bool is_permanent(int error) {
  return error == ENOENT || error == ENOTDIR || error == ELOOP || error == EACCES ||
         error == EPERM || error == EOPNOTSUPP || error == untrusted_link;
}

const char* error_text(int error) {
  return error == untrusted_link ? "a user's link on its path leads to a file that is not theirs"
                                 : strerror(error);
}

bool is_harmless_to_hold(int fd) {
  return revokes_files(file_system_of(fd));
}

std::string_view KernelFile::read() {
  if (const auto content = try_read()) return *content;
  throw_failure(error_);
}

std::string_view KernelFile::next_lines(Progress& progress) {
  if (progress.offset == 0 && (!fd_ || was_replaced()) && !open()) throw_failure(errno);
  if (progress.offset >= too_large_) throw_failure(EFBIG);
  const size_t held = progress.unfinished_line.size();
  if (held > 0) std::memmove(buffer_.data(), progress.unfinished_line.data(), held);
  if (buffer_.size() <= 2 * held)
    buffer_.resize(std::min(std::max<size_t>(32 << 10, 4 * held), too_large_));
  const ssize_t got =
      TEMP_FAILURE_RETRY(pread(fd_.get(), buffer_.data() + held, buffer_.size() - held,
                               static_cast<off_t>(progress.offset)));
  if (got < 0) throw_failure(errno);
  error_ = 0;
  const std::string_view text(buffer_.data(), held + got);
  size_t whole = got == 0 ? held : 0;
  if (const void* newline = memrchr(text.data(), '\n', text.size()))
    whole = static_cast<const char*>(newline) + 1 - text.data();
  progress = {progress.offset + got, text.substr(whole), got == 0};
  if (progress.at_end) release();
  return text.substr(0, whole);
}

std::optional<std::string_view> KernelFile::try_read() {
  if ((!fd_ || was_replaced()) && !open()) return failed(errno);
  const auto content = read_and_release();
  return content ? content : failed(error_);
}

std::optional<std::string_view> KernelFile::poll() {
  if (!fd_ || error_ != 0 || inode_) {
    const FileStamp before = std::exchange(stamp_, stamp_of(path_));
    if (!fd_ && stamp_ == before && is_permanent(error_)) return std::nullopt;
    const bool held = fd_ && stamp_ == before && inode_.value_or(stamp_.inode) == stamp_.inode;
    if (!held && !open()) return failed(errno);
  }
  return read_and_release();
}

bool KernelFile::is_public() const {
  return (stamp_.mode & S_IROTH) != 0;
}

std::optional<std::string_view> KernelFile::read_and_release() {
  const auto content = read_to_end();
  release();
  return content;
}

void KernelFile::release() {
  if (policy_.hold == Hold::if_harmless && !system_.harmless_to_hold) fd_.reset();
}

std::optional<std::string_view> KernelFile::read_to_end() {
  const auto fail = [this](int error) {
    error_ = error;
    return std::nullopt;
  };
  // A short read is not the end of a kernel file, since seq_file gives a page at a time. It is the
  // end of a file on disk, where another read could append the tail of a newer, longer version.
  const bool ends_when_short = policy_.named_by_site && system_.stores_data;
  size_t size = 0;
  while (true) {
    if (size >= too_large_) return fail(EFBIG);
    if (size == buffer_.size()) buffer_.resize(std::max<size_t>(128, 2 * size));
    const ssize_t got =
        pread(fd_.get(), buffer_.data() + size, buffer_.size() - size, static_cast<off_t>(size));
    if (got == 0) break;
    if (got < 0 && errno != EINTR) return fail(errno);
    if (got > 0) size += got;
    if (got > 0 && size < buffer_.size() && ends_when_short) break;
  }
  // Leave room for counters to gain digits without another allocation.
  if (size > buffer_.size() * 3 / 4) buffer_.resize(2 * buffer_.size());
  error_ = 0;
  return std::string_view(buffer_.data(), size);
}

bool KernelFile::open() {
  // Without O_NONBLOCK, a FIFO in the file's place would hang the open.
  constexpr int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
  fd_ = policy_.named_by_site ? open_trusted(path_, flags) : Fd(::open(path_.c_str(), flags));
  struct stat status{};
  if (!fd_ || fstat(fd_.get(), &status) != 0) return false;
  if (system_.device != status.st_dev) {
    const struct statfs found = file_system_of(fd_.get());
    system_ = {.device = status.st_dev,
               .made_by_kernel = revokes_files(found) || found.f_type == DEBUGFS_MAGIC,
               .harmless_to_hold = revokes_files(found),
               .stores_data = found.f_blocks != 0};
  }
  inode_ = system_.made_by_kernel ? std::nullopt : std::optional(status.st_ino);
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

void KernelFile::throw_failure(int error) {
  failed(error);
  const std::string message = "cannot read " + path_ + ": " + error_text(error);
  if (error == ENOENT || error == EACCES || error == EPERM) throw Unavailable(message);
  throw std::runtime_error(message);
}

}  // namespace tessera::samplers
