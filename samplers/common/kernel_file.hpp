#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tessera/fd.hpp>
#include <tessera/text.hpp>

namespace tessera::samplers {

/// Which file a path leads to, and who may open it.
struct FileStamp {
  int error = 0;  ///< The errno of stat(2). If it is set, the other fields are 0.
  dev_t device = 0;
  ino_t inode = 0;
  mode_t mode = 0;
  uid_t user = 0;
  gid_t group = 0;

  bool operator==(const FileStamp&) const = default;
};

FileStamp stamp_of(const std::string& path);

inline bool exists(const std::string& path) {
  return stamp_of(path).error == 0;
}

/// The last part of a link's target. Empty if it is no link.
std::string link_name(const std::string& path);

/// Whether open(2) would give this errno again for as long as the path's stamp stays the same.
bool is_permanent(int error);

/// As strerror(3), but it also describes the errno of open_trusted().
const char* error_text(int error);

/// Whether a descriptor stays open between rounds.
enum class Hold : uint8_t {
  always,
  /// The descriptor stays open only in procfs, sysfs and cgroups. Elsewhere it would prevent an
  /// unmount, or in debugfs the unloading of a module.
  if_harmless
};

bool is_harmless_to_hold(int fd);

struct FilePolicy {
  Hold hold = Hold::always;
  /// The path comes from the configuration, so users may be able to redirect it or rewrite the
  /// file.
  bool named_by_site = false;
};

/// A file that is read again and again from its start, into a buffer that only grows.
/// After a failure, the next read opens it afresh.
class KernelFile {
 public:
  static constexpr size_t max_bytes = 64 << 20;

  /// Opens nothing yet. A file of `too_large` bytes, a power of two, fails with EFBIG.
  explicit KernelFile(std::string path, size_t too_large = max_bytes, FilePolicy policy = {})
      : path_(std::move(path)), too_large_(too_large), policy_(policy) {}

  /// The whole file, valid until the next read. Throws Unavailable if the file is missing or
  /// forbidden, and a plain error for any other failure.
  std::string_view read();

  /// As read(), for a file that can have megabytes: calls visit() with each line as it comes. The
  /// buffer holds only a few, and so stays in the CPU's cache.
  template <class Visit>
  void read_lines(Visit visit) {
    for (Progress progress; !progress.at_end;) {
      for (std::string_view lines = next_lines(progress); !lines.empty();)
        visit(take_until(lines, '\n'));
    }
  }

  /// As read(), but a failure returns nothing, and error() has its errno.
  std::optional<std::string_view> try_read();

  /// As try_read(), for a file that may fail in every round: it is opened again only once its
  /// stamp has changed.
  std::optional<std::string_view> poll();

  int error() const { return error_; }
  /// Whether the file that was opened last is outside the kernel's own file systems, and so may
  /// have a writer.
  bool is_ordinary() const { return inode_.has_value(); }
  /// Whether its mode let every user read it when poll() last looked.
  bool is_public() const;
  const std::string& path() const { return path_; }

 private:
  /// What is known of the file system. Asking a network file system can cost a call to each server.
  struct FileSystem {
    std::optional<dev_t> device;
    bool made_by_kernel = false;
    bool harmless_to_hold = false;
    bool stores_data = false;
  };

  struct Progress {
    size_t offset = 0;
    std::string_view unfinished_line;  ///< In the buffer.
    bool at_end = false;
  };

  bool open();
  void release();
  std::string_view next_lines(Progress& progress);
  std::optional<std::string_view> read_and_release();
  std::optional<std::string_view> read_to_end();
  bool was_replaced() const;
  std::nullopt_t failed(int error);
  [[noreturn]] void throw_failure(int error);

  std::string path_;
  size_t too_large_;
  FilePolicy policy_;
  Fd fd_;
  FileSystem system_;
  FileStamp stamp_;  ///< As poll() last saw it.
  /// Set for an ordinary file, which a rename can replace while the old one stays readable.
  std::optional<ino_t> inode_;
  std::vector<char> buffer_;
  int error_ = 0;
};

}  // namespace tessera::samplers
