#include "core/base/files.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "core/base/error.hpp"
#include "core/base/units.hpp"

namespace tessera {

namespace fs = std::filesystem;

Fd open_file(const std::string& path, int flags, mode_t mode) {
  Fd file(open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!file) throw_errno(((flags & O_CREAT) != 0 ? "cannot write " : "cannot open ") + path);
  return file;
}

bool path_exists(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0;
}

std::string read_file(const std::string& path, size_t limit) {
  // Without O_NONBLOCK, a FIFO in the file's place would hang the open.
  const Fd file = open_file(path, O_RDONLY | O_NONBLOCK);
  std::string bytes;
  for (size_t chunk = 4096;; chunk *= 2) {
    const size_t held = bytes.size();
    bytes.resize(held + chunk);
    const size_t got = read_at(file.get(), bytes.data() + held, chunk, held, path);
    bytes.resize(held + got);
    if (bytes.size() > limit) fail("{} is larger than the limit of {}", path, format_size(limit));
    if (got < chunk) return bytes;
  }
}

size_t read_at(int fd, void* buffer, size_t size, uint64_t offset, const std::string& path) {
  size_t done = 0;
  while (done < size) {
    const ssize_t got = pread(fd, static_cast<char*>(buffer) + done, size - done,
                              static_cast<off_t>(offset + done));
    if (got == 0) break;
    if (got < 0 && errno != EINTR) throw_errno("cannot read " + path);
    if (got > 0) done += got;
  }
  return done;
}

void write_at(int fd, std::string_view bytes, uint64_t offset, const std::string& path) {
  while (!bytes.empty()) {
    const ssize_t put = pwrite(fd, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (put < 0 && errno == EINTR) continue;
    if (put < 0) throw_errno("cannot write " + path);
    bytes.remove_prefix(put);
    offset += put;
  }
}

void replace_file(const std::string& path, std::string_view bytes, bool durable) {
  const std::string draft = path + ".new";
  unlink(draft.c_str());  // a leftover, or a link that somebody wants written through
  const Fd file = open_file(draft, O_WRONLY | O_CREAT | O_EXCL);
  write_at(file.get(), bytes, 0, draft);
  if (durable && fdatasync(file.get()) != 0) throw_errno("cannot sync " + draft);
  if (rename(draft.c_str(), path.c_str()) != 0) throw_errno("cannot replace " + path);
  if (durable) sync_directory(parent_of(path));
}

void sync_directory(const std::string& path) {
  if (fsync(open_file(path, O_RDONLY | O_DIRECTORY).get()) != 0) throw_errno("cannot sync " + path);
}

void make_directories(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) throw_errno("cannot make directory " + path, error.value());
}

std::vector<std::string> list_directory(const std::string& path) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  if (error && error.value() != ENOENT) throw_errno("cannot list " + path, error.value());
  std::sort(names.begin(), names.end());
  return names;
}

std::string parent_of(const std::string& path) {
  const std::string parent = fs::path(path).parent_path();
  return parent.empty() ? "." : parent;
}

std::string absolute_path(const std::string& path, const std::string& base) {
  // ".." is left for the kernel to resolve: it may follow a symbolic link.
  fs::path result;
  for (const fs::path& part : fs::absolute(fs::path(base.empty() ? "." : base) / path)) {
    if (!part.empty() && part != ".") result /= part;
  }
  return result;
}

}  // namespace tessera
