#include "stores/csv/data_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "stores/csv/file_names.hpp"

namespace tessera::stores {
namespace {

constexpr int open_flags = O_RDWR | O_APPEND | O_CLOEXEC | O_NOFOLLOW;
constexpr size_t tail_bytes = 1024;
constexpr size_t head_bytes = 64;  // a line's time and producer, and some values

std::string to_hex(std::string_view bytes) {
  std::string digits;
  for (const char byte : bytes) {
    for (const int shift : {4, 0})
      digits += "0123456789abcdef"[static_cast<uint8_t>(byte) >> shift & 15];
  }
  return digits;
}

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

std::string read_part(const Fd& fd, uint64_t offset, size_t size, const std::string& path) {
  std::string bytes(size, '\0');
  size_t filled = 0;
  while (filled < size) {
    const ssize_t got =
        pread(fd.get(), &bytes[filled], size - filled, static_cast<off_t>(offset + filled));
    if (got == 0) break;
    if (got < 0 && errno != EINTR) throw_errno("cannot read " + path);
    if (got > 0) filled += got;
  }
  bytes.resize(filled);
  return bytes;
}

std::string tail_digest(const Fd& fd, uint64_t size, const std::string& path) {
  const size_t wanted = std::min<uint64_t>(size, tail_bytes);
  return digest(read_part(fd, size - wanted, wanted, path));
}

DataFile::DataFile(const Folder& folder, FileState committed)
    : path_(folder.path + "/" + committed.name),
      mode_(folder.file_mode),
      committed_(std::move(committed)),
      written_(committed_) {
  written_.announced = 0;
  written_.head = "-";
}

DataFile::~DataFile() {
  try {
    // Only the descriptor still leads to a file that was moved.
    if (fd_ && may_cut(fd_)) cut_to(fd_, committed_.size);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): restore() tries again
  }
}

DataFile::Restored DataFile::restore() {
  const Fd fd(::open(path_.c_str(), open_flags));
  if (!fd && (errno == ENOENT || errno == ELOOP || errno == EISDIR)) return Restored::ended;
  if (!fd) throw_errno("cannot open " + path_);
  if (!committed_.is_new() && tail_digest(fd, committed_.size, path_) != committed_.tail) {
    return Restored::ended;
  }
  if (!may_cut(fd)) return has_announced_head(fd) ? Restored::buried : Restored::ended;
  if (committed_.is_new()) {
    if (unlink(path_.c_str()) != 0 && errno != ENOENT) throw_errno("cannot remove " + path_);
    return Restored::ended;
  }
  if (!cut_to(fd, committed_.size)) throw_errno("cannot cut the uncommitted end of " + path_);
  inode_ = status_of(fd, path_).st_ino;
  committed_ = written_;
  return Restored::ready;
}

bool DataFile::has_announced_head(const Fd& fd) const {
  if (committed_.announced == 0) return false;
  const std::string found = read_part(fd, committed_.size, committed_.head.size() / 2, path_);
  // A power cut can leave zeros in place of bytes that were not synced.
  for (size_t i = 0; i < found.size(); ++i) {
    if (found[i] != '\0' && committed_.head.compare(2 * i, 2, to_hex({&found[i], 1})) != 0)
      return false;
  }
  return true;
}

bool DataFile::may_cut(const Fd& fd) const {
  if (!committed_.is_shared) return true;
  const auto size = static_cast<uint64_t>(status_of(fd, path_).st_size);
  if (size <= committed_.size) return true;
  return size - committed_.size <= committed_.announced && has_announced_head(fd);
}

std::optional<uint64_t> DataFile::size_in_place() const {
  struct stat status{};
  if (lstat(path_.c_str(), &status) != 0 || status.st_ino != inode_) return std::nullopt;
  return status.st_size;
}

bool DataFile::is_untouched() const {
  return size_in_place() == written_.size;
}

bool DataFile::has_grown() const {
  return size_in_place() > written_.size;
}

void DataFile::announce(std::string_view lines) {
  if (!committed_.is_shared) return;
  // A file's first line may be a header, which ldmsd would write alike.
  const size_t header_size = committed_.size == 0 ? lines.find('\n') + 1 : 0;
  if (committed_.announced == 0)
    committed_.head = to_hex(lines.substr(0, header_size + head_bytes));
  committed_.announced += lines.size();
}

void DataFile::append(std::string_view lines, uint64_t samples) {
  if (!fd_) {
    const bool is_missing = written_.is_new() && written_.size == 0;
    fd_.reset(::open(path_.c_str(), open_flags | (is_missing ? O_CREAT | O_EXCL : 0), mode_));
    if (!fd_) throw_errno("cannot open " + path_);
  }
  write_all(fd_, lines, path_);
  written_.size += lines.size();
  written_.samples += samples;
  const struct stat status = status_of(fd_, path_);
  inode_ = status.st_ino;
  if (const auto size = static_cast<uint64_t>(status.st_size); size != written_.size) {
    // The lines may stand in an emptied file, without a header. They will come again.
    const bool are_last = lseek(fd_.get(), 0, SEEK_CUR) == status.st_size;
    if (are_last && size >= lines.size()) cut_to(fd_, size - lines.size());
    throw std::runtime_error(path_ + " was changed by another program while it was written");
  }
}

void DataFile::sync() {
  if (!fd_) return;
  if (fdatasync(fd_.get()) != 0) throw_errno("cannot sync " + path_);
  written_.tail = tail_digest(fd_, written_.size, path_);
  fd_.reset();
}

}  // namespace tessera::stores
