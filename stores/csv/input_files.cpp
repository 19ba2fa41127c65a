#include "stores/csv/input_files.hpp"

#include <sys/stat.h>

#include <cstring>
#include <filesystem>

#include "core/base/error.hpp"
#include "core/base/files.hpp"
#include "stores/csv/ldms_format.hpp"

namespace tessera::stores::csv {
namespace {

using ldms_format::header_infix;
using ldms_format::kinds_infix;

/// A writer may be in the middle of a sample in a file that has changed within this time.
constexpr Nanos quiet_time = 10min;

/// Tessera's SCHEMA.HASH.STAMP.csv, or LDMS's SCHEMA[-HASH][.TIME], either perhaps with .gz.
struct FileName {
  explicit FileName(std::string name) : stem(std::move(name)) {
    take_ending("*.gz", 3);
    take_ending("*.[cC][sS][vV]", 4);
    const size_t dot = stem.find_last_not_of("0123456789");
    if (dot != std::string::npos && dot > 0 && stem[dot] == '.' && dot + 1 < stem.size()) {
      time = stem.substr(dot);
      stem.resize(dot);
    }
  }

  bool is_companion() const { return stem.ends_with(header_infix) || stem.ends_with(kinds_infix); }

  std::string schema() const {
    std::string hash;
    for (int i = 0; i < 16; ++i) hash += "[0-9a-f]";
    for (size_t size = 1; size < stem.size(); ++size) {
      if (matches_any({"." + hash + ".*Z", "-" + hash, "-" + hash + "-[0-9]*"},
                      stem.substr(size))) {
        return stem.substr(0, size);
      }
    }
    return stem;
  }

  void take_ending(const std::string& pattern, size_t size) {
    if (matches_any({"?" + pattern}, stem)) stem.resize(stem.size() - size);
  }

  std::string stem;
  std::string time;  ///< With its dot, or empty.
};

/// A site may keep one companion for all rolled files. Empty if there is none.
std::string find_companion(const std::string& folder, const FileName& name, const char* infix) {
  for (const std::string& time : {name.time, std::string()}) {
    for (const char* ending : {"", ".gz"}) {
      std::string path = fmt::format("{}{}{}{}{}", folder, name.stem, infix, time, ending);
      if (path_exists(path)) return path;
    }
  }
  return "";
}

InputFile describe_file(const std::string& path, const struct stat& status) {
  const size_t name_at = path.rfind('/') + 1;
  const FileName name(path.substr(name_at));
  const std::string folder = path.substr(0, name_at);
  return {.path = path,
          .schema = name.schema(),
          .header_path = find_companion(folder, name, header_infix),
          .kinds_path = find_companion(folder, name, kinds_infix),
          .size = static_cast<uint64_t>(status.st_size),
          .may_grow = status.st_mtime > (wall_now() - quiet_time) / 1s};
}

/// Whether a file is plainly something else, such as a README. What may be samples in a form that
/// cannot be read, as when it is packed with xz, is not: that must count as a fault.
bool is_other_text(const InputFile& file) try {
  if (!file.header_path.empty() ||
      file.path.find(".csv", file.path.rfind('/')) != std::string::npos) {
    return false;
  }
  RecordReader reader(file.path, 4096);
  Record record;
  for (int lines = 0; lines < 3 && reader.next(record); ++lines) {
    const auto is_odd = [](unsigned char letter) { return letter < ' ' || letter == ';'; };
    if (record.size() > 3 || std::ranges::any_of(record[0], is_odd)) return false;
    if (!header_names(record).empty()) return false;
  }
  return record.line > 0;
} catch (const std::runtime_error&) {
  return false;
}

void add_folder(const std::string& folder, const FolderSettings& settings,
                std::vector<InputFile>& files) {
  for (const std::string& name : list_directory(folder)) {
    if (name.starts_with('.') || FileName(name).is_companion()) continue;
    const std::string path = std::filesystem::path(folder) / name;
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) {
      settings.listener.unreadable(fmt::format("cannot open {}: {}", path, strerror(errno)));
    } else if (S_ISREG(status.st_mode)) {
      InputFile file = describe_file(path, status);
      if (is_other_text(file)) {
        settings.listener.note(path + " is passed over, since it is no CSV");
      } else {
        files.push_back(std::move(file));
      }
    } else if (!S_ISDIR(status.st_mode) || std::filesystem::is_symlink(path)) {
      settings.listener.note(path + " is passed over, since it is no plain file or folder");
    } else {
      try {
        if (!settings.is_left_out(path)) add_folder(path, settings, files);
      } catch (const std::runtime_error& cause) {
        settings.listener.unreadable(cause.what());
      }
    }
  }
}

}  // namespace

std::vector<InputFile> find_input_files(const FolderSettings& settings) {
  const std::string& path = settings.path;
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) {
    fail<UsageError>("cannot open '{}': {}", path, strerror(errno));
  }
  if (S_ISREG(status.st_mode)) return {describe_file(path, status)};
  if (!S_ISDIR(status.st_mode)) fail<UsageError>("{} is neither a file nor a folder", path);
  std::vector<InputFile> files;
  add_folder(path, settings, files);
  if (files.empty()) fail<UsageError>("{} holds neither a history store nor CSV files", path);
  return files;
}

}  // namespace tessera::stores::csv
