// Owners of a file descriptor and of a memory mapping.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>
#include <utility>

namespace tessera {

/// Throws "WHAT: the cause that errno gives". `what` names the operation and the object.
[[noreturn]] inline void throw_errno(const std::string& what, int error = errno) {
  throw std::system_error(error, std::generic_category(), what);
}

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~Fd() { reset(); }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  int release() { return std::exchange(fd_, -1); }

  /// Leaves errno alone, so that the cause of a failure survives the clean-up.
  void reset(int fd = -1) {
    const int error = errno;
    if (fd_ >= 0) ::close(fd_);
    errno = error;
    fd_ = fd;
  }

 private:
  int fd_ = -1;
};

/// A shared mapping of the start of a file.
class Mapping {
 public:
  Mapping() = default;
  Mapping(int fd, size_t size, int protection)
      : address_(::mmap(nullptr, size, protection, MAP_SHARED, fd, 0)), size_(size) {
    if (address_ == MAP_FAILED) throw_errno("cannot map " + std::to_string(size) + " bytes");
  }
  Mapping(Mapping&& other) noexcept { *this = std::move(other); }
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(address_, other.address_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Mapping() {
    if (address_ != nullptr) ::munmap(address_, size_);
  }

  void* get() const { return address_; }
  size_t size() const { return size_; }

 private:
  void* address_ = nullptr;
  size_t size_ = 0;
};

}  // namespace tessera
