// A checkpoint is text:
//
//   tessera-csv-checkpoint 1
//   cursor CURSOR
//   file NAME SERIES STARTED SAMPLES SIZE TAIL                     (any number of these
//   shared NAME SERIES STARTED SAMPLES SIZE TAIL ANNOUNCED HEAD     and of these)
//   end
#include "stores/csv/checkpoint.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cstdio>
#include <fstream>
#include <optional>

#include "stores/common/directories.hpp"
#include "stores/csv/data_file.hpp"
#include "stores/csv/file_names.hpp"

namespace tessera::stores {
namespace {

constexpr std::string_view magic = "tessera-csv-checkpoint";
constexpr std::string_view cursor_key = "cursor ";
constexpr int format_version = 1;

/// What follows the first line. Nothing if it is damaged.
std::optional<Checkpoint> parse_body(std::istream& in) {
  Checkpoint checkpoint;
  std::string word;
  if (!std::getline(in >> std::ws, word) || !word.starts_with(cursor_key)) return std::nullopt;
  checkpoint.cursor = word.substr(cursor_key.size());
  while (in >> word && (word == "file" || word == "shared")) {
    FileState& file = checkpoint.files.emplace_back();
    in >> file.name >> file.series >> file.started >> file.samples >> file.size >> file.tail;
    file.is_shared = word == "shared";
    if (file.is_shared) in >> file.announced >> file.head;
    if (file.name.find('/') != std::string::npos) return std::nullopt;
  }
  if (!in || word != "end") return std::nullopt;
  return checkpoint;
}

}  // namespace

CheckpointFile::CheckpointFile(Folder folder, const std::string& store_name)
    : folder_(std::move(folder)) {
  std::string name = safe_name(store_name);
  if (name != store_name) name += "." + digest(store_name);
  path_ = folder_.path + "/." + name + ".checkpoint";
  lock_path_ = folder_.path + "/." + name + ".lock";

  ensure_directory(folder_.path, folder_.directory_mode);
  lock_.reset(::open(lock_path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (!lock_) throw_errno("cannot open " + lock_path_);
  if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) throw_errno("cannot lock " + lock_path_);
    throw std::runtime_error(folder_.path + " is in use by another store named '" + store_name +
                             "': give each store its own name or its own directory");
  }
}

Checkpoint CheckpointFile::load() const {
  require_lock();
  std::ifstream in(path_);
  if (!in && errno == ENOENT) return {};
  if (!in) throw_errno("cannot read " + path_);
  std::string word;
  int version = 0;
  const bool is_checkpoint = in >> word >> version && word == magic;
  if (is_checkpoint && version > format_version) {
    throw std::runtime_error(path_ + " has format " + std::to_string(version) +
                             ", from a newer release of Tessera; this one knows format " +
                             std::to_string(format_version));
  }
  if (is_checkpoint) {
    if (std::optional<Checkpoint> checkpoint = parse_body(in)) return std::move(*checkpoint);
  }
  throw std::runtime_error(path_ + " is damaged: remove it to go on in new files, " +
                           "which may repeat the last samples of the old ones");
}

void CheckpointFile::save(const Checkpoint& checkpoint) {
  require_lock();
  std::string text = std::string(magic) + " " + std::to_string(format_version) + "\n";
  text.append(cursor_key).append(checkpoint.cursor) += '\n';
  for (const FileState& file : checkpoint.files) {
    text += (file.is_shared ? "shared " : "file ") + file.name + " " + file.series + " " +
            std::to_string(file.started) + " " + std::to_string(file.samples) + " " +
            std::to_string(file.size) + " " + file.tail;
    if (file.is_shared) text += " " + std::to_string(file.announced) + " " + file.head;
    text += '\n';
  }
  text += "end\n";

  const std::string draft = path_ + ".new";
  const Fd fd(::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW,
                     folder_.file_mode));
  if (!fd) throw_errno("cannot create " + draft);
  write_all(fd, text, draft);
  if (fdatasync(fd.get()) != 0) throw_errno("cannot sync " + draft);
  if (std::rename(draft.c_str(), path_.c_str()) != 0) throw_errno("cannot replace " + path_);
  saved_text_ = std::move(text);
  sync_entries(folder_.path);
}

bool CheckpointFile::was_replaced() const {
  if (saved_text_.empty()) return false;
  require_lock();
  const Fd fd(::open(path_.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd && errno != ENOENT) throw_errno("cannot read " + path_);
  return !fd || read_part(fd, 0, saved_text_.size(), path_) != saved_text_;
}

/// The lock on a file that was removed keeps nobody out.
void CheckpointFile::require_lock() const {
  struct stat held{};
  struct stat named{};
  if (fstat(lock_.get(), &held) != 0 || stat(lock_path_.c_str(), &named) != 0) {
    throw_errno("cannot find " + lock_path_);
  }
  if (held.st_ino != named.st_ino) throw std::runtime_error(lock_path_ + " was replaced");
}

}  // namespace tessera::stores
