#include <array>

#include <tessera/sampler.hpp>

#include "samplers/common/directory_watch.hpp"
#include "samplers/common/keyed_table.hpp"
#include "samplers/common/name_filter.hpp"
#include "samplers/common/row_names.hpp"
#include "samplers/common/source_file.hpp"

namespace tessera::samplers {
namespace {

/// Where a mount's directory can be. Its statistics moved from /proc to debugfs in Lustre 2.12;
/// sysfs shows the mount even to a user who cannot see them.
constexpr const char* places[] = {"/sys/kernel/debug/lustre/llite", "/proc/fs/lustre/llite",
                                  "/sys/fs/lustre/llite"};

/// A line appears only once it has counted something. The usual ones are declared beforehand, so
/// that most nodes never change their layout.
constexpr const char* usual_operations[] = {
    "read",       "write",        "open",        "close",           "mmap",
    "page_fault", "page_mkwrite", "seek",        "fsync",           "readdir",
    "setattr",    "truncate",     "flock",       "getattr",         "fallocate",
    "create",     "link",         "unlink",      "symlink",         "mkdir",
    "rmdir",      "mknod",        "rename",      "statfs",          "setxattr",
    "getxattr",   "listxattr",    "removexattr", "inode_permission"};

Metric count_metric(const std::string& name) {
  return counter(name, "events", "");
}

Schema schema() {
  Schema result{"lustre",
                {},
                "mount",
                {counter("read_bytes", "bytes", "Bytes that programs read"),
                 counter("read_bytes_count", "events", "Reads"),
                 counter("write_bytes", "bytes", "Bytes that programs wrote"),
                 counter("write_bytes_count", "events", "Writes"), count_metric("ioctl_count"),
                 count_metric("getxattr_hits_count")}};
  for (const std::string operation : usual_operations) {
    result.row_metrics.push_back(count_metric(operation + "_count"));
    result.row_metrics.push_back(counter(operation + "_time", "microseconds", ""));
  }
  return result;
}

/// How the sum of a line's samples is published.
struct Sum {
  std::string_view suffix;
  const char* unit;
};

Sum sum_of(std::string_view key, std::string_view unit) {
  if (unit == "[bytes]") return {key.ends_with("_bytes") ? "" : "_bytes", "bytes"};
  if (unit == "[usec]" || unit == "[usecs]") return {"_time", "microseconds"};
  return unit == "[pages]" ? Sum{"_pages", "pages"} : Sum{"_sum", ""};
}

/// The remedy to suggest when reading the statistics fails with this errno.
const char* advice_for(int error) {
  // Lustre's file has mode 0644, and under lockdown only read-only files in debugfs can be opened.
  if (error == EPERM) {
    return "; kernel lockdown, which Secure Boot turns on, forbids that even to root: boot without "
           "it to sample Lustre";
  }
  if (error == EACCES) return "; from Lustre 2.12 on, that needs root";
  return error == ENOENT ? "; from Lustre 2.12 on, that needs a mounted debugfs" : "";
}

class Lustre {
 public:
  static PluginInfo info() {
    return {.name = "lustre",
            .summary = "Bytes, operations and their time on each Lustre client mount",
            .options = NameFilter::options("file systems"),
            .schemas = {schema()},
            .flags = TESSERA_ISOLATE};
  }

  explicit Lustre(Context context)
      : context_(context), warnings_(context), filter_(context), table_(context, schema()) {}

  void sample() {
    watch_.refresh([&] { discover(); });
    table_.fill([&] {
      for (size_t row = 0; row < files_.size(); ++row) {
        files_[row].for_each_line([&](std::string_view line) { scan(line, row); });
      }
    });
  }

 private:
  /// The path of each mount's statistics, by the name of its directory. A path is empty if the file
  /// is not visible.
  std::map<std::string, std::string> find_mounts() {
    std::map<std::string, std::string> mounts;
    for (const char* place : places) {
      for (const std::string& name : watch_.list(context_.path(place))) {
        // The name is the file system's, a dash, and the address of the mount's superblock.
        if (name.find('-') == std::string::npos) continue;
        std::string& path = mounts[name];
        if (!path.empty()) continue;
        const std::string directory = context_.path(place) + "/" + name;
        const std::vector<std::string> files = watch_.list(directory);
        if (std::count(files.begin(), files.end(), "stats") > 0) path = directory + "/stats";
      }
    }
    return mounts;
  }

  void discover() {
    files_.clear();
    const auto mounts = find_mounts();
    if (mounts.empty()) throw Unavailable("Lustre is not mounted on this node");
    std::vector<RowName> names;
    std::string obstacle;
    bool readable = false;
    for (const auto& [name, found] : mounts) {
      const std::string file_system = name.substr(0, name.rfind('-'));
      if (!filter_.passes(file_system)) continue;
      const std::string path =
          found.empty() ? context_.path(places[0]) + "/" + name + "/stats" : found;
      if (KernelFile trial(path); trial.try_read()) {
        readable = true;
      } else {
        obstacle = path + ": " + error_text(trial.error()) + advice_for(trial.error());
      }
      files_.emplace_back(warnings_, path, Hold::if_harmless);
      names.push_back({file_system, name});
    }
    if (!readable && !obstacle.empty()) {
      throw Unavailable("Lustre is mounted, but cannot read " + obstacle);
    }
    table_.set_rows(distinct_labels(names));
  }

  /// A line is "KEY COUNT samples [UNIT]", and then perhaps "MIN MAX SUM" and "SQUARES".
  void scan(std::string_view line, size_t row) {
    SourceFile& file = files_[row];
    std::string_view rest = line;
    const std::string_view key = take_word(rest);
    if (key == "snapshot_time" || key == "start_time" || key == "elapsed_time") return;
    const std::string_view count = take_word(rest);
    if (take_word(rest) != "samples" || key.size() > most_key_bytes) {
      return file.reject(line, "'KEY COUNT samples [UNIT]'");
    }
    table_.put(row, joined(key, "_count"), file.number_in(count), count_metric);

    const Sum sum = sum_of(key, take_word(rest));
    if (take_word(rest).empty()) return;  // the minimum
    take_word(rest);                      // the maximum
    table_.put(row, joined(key, sum.suffix), file.number_in(take_word(rest)),
               [&](const std::string& name) { return counter(name, sum.unit, ""); });
  }

  /// Valid until the next call.
  std::string_view joined(std::string_view key, std::string_view suffix) {
    const size_t length = key.copy(name_.data(), most_key_bytes);
    return {name_.data(), length + suffix.copy(name_.data() + length, name_.size() - length)};
  }

  static constexpr size_t most_key_bytes = 64;

  Context context_;
  WarningLog warnings_;
  NameFilter filter_;
  DirectoryWatch watch_{Hold::if_harmless};
  std::vector<SourceFile> files_;  ///< One per row.
  KeyedTable table_;
  std::array<char, most_key_bytes + 8> name_{};
};

}  // namespace
}  // namespace tessera::samplers

TESSERA_SAMPLER(tessera::samplers::Lustre)
