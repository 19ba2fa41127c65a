#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tessera/fd.hpp>

namespace tessera::samplers {

/// A file that stays open and is read again from its start, into a buffer that only grows.
/// After a failure, the next read opens it afresh.
class KernelFile {
 public:
  /// Opens nothing yet.
  explicit KernelFile(std::string path) : path_(std::move(path)) {}

  /// The whole file, valid until the next read. Throws Unavailable if the file is missing or
  /// forbidden, and a plain error for any other failure.
  std::string_view read();

  /// The same, but a failure gives nothing, and error() its errno.
  std::optional<std::string_view> try_read();

  int error() const { return error_; }
  const std::string& path() const { return path_; }

 private:
  static constexpr size_t max_bytes = 64 << 20;

  bool open();
  bool was_replaced() const;
  std::nullopt_t failed(int error);

  std::string path_;
  Fd fd_;
  /// Set for an ordinary file, which a rename can replace while the old one stays readable.
  std::optional<ino_t> inode_;
  std::vector<char> buffer_;
  int error_ = 0;
};

}  // namespace tessera::samplers
