#include "stores/history/connection.hpp"

#include <cstdio>

#include "core/base/error.hpp"
#include "core/base/files.hpp"
#include "stores/common/directories.hpp"

namespace tessera::history {
namespace {

/// Longer than any transaction of the store's own takes.
constexpr int busy_timeout_ms = 15'000;
constexpr const char* side_files[] = {"-wal", "-shm"};

/// 0 if it is missing.
ino_t inode_of(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

/// It gets its name only when it is whole, so a file without tables is a damaged one.
void create(const std::string& path, const std::string& tables) {
  const std::string directory = stores::parent_directory(path);
  stores::ensure_directory(directory);
  const std::string draft = path + ".new";
  remove_file(draft);
  remove_file(path);
  // SQLite would let everybody read it. The -wal and -shm files get the mode of this one.
  const Fd file = open_file(draft, O_RDWR | O_CREAT | O_EXCL, stores::new_file_mode);
  struct stat folder{};
  if (geteuid() == 0 && (stat(directory.c_str(), &folder) != 0 ||
                         fchown(file.get(), folder.st_uid, folder.st_gid) != 0)) {
    throw_errno("cannot give " + path + " the owner of its folder");
  }
  sqlite::Database(draft, SQLITE_OPEN_READWRITE)
      .execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;" + tables +
               "PRAGMA journal_mode = WAL");
  if (fsync(file.get()) != 0) throw_errno("cannot sync " + draft);
  rename_file(draft, path);
}

sqlite::Database open_or_create(const std::string& path, const std::string& tables) {
  if (!path_exists(path)) create(path, tables);
  return {path, SQLITE_OPEN_READWRITE};
}

}  // namespace

Connection::Connection(sqlite::Database database) : database_(std::move(database)) {
  sqlite3_busy_timeout(database_.get(), busy_timeout_ms);
}

bool Connection::is_damage(const std::exception& error) const {
  // The store's own SQL fails with SQLITE_ERROR only if a table is not as it was made.
  return dynamic_cast<const FormatError*>(&error) != nullptr ||
         dynamic_cast<const sqlite::Damaged*>(&error) != nullptr ||
         sqlite3_errcode(database_.get()) == SQLITE_ERROR;
}

void Connection::reset_statements() {
  for (auto& [sql, statement] : statements_) statement.reset();
}

ReadFile::State ReadFile::state_of(const std::string& path) {
  struct stat status{};
  if (path_exists(path + "-wal")) return std::nullopt;
  if (stat(path.c_str(), &status) != 0) status = {};
  return {{status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec}};
}

ReadFile::ReadFile(const std::string& path, State fixed)
    : Connection({path, SQLITE_OPEN_READONLY, fixed ? sqlite::immutable_uri(path) : ""}),
      fixed_(std::move(fixed)) {}

void ReadFile::begin() {
  query("BEGIN").run();
  check_format(database());
}

void ReadFile::end() {
  reset_statements();
  if (database().in_transaction()) query("ROLLBACK").run();
}

WriteFile::WriteFile(const std::string& path, const std::string& tables, int64_t wal_bytes)
    : Connection(open_or_create(path, tables)) {
  check_format(database());
  if (sqlite::Statement mode(database(), "PRAGMA journal_mode = WAL");
      !mode.step() || mode.text(0) != "wal") {
    fail("{}: its file system cannot hold SQLite's WAL", path);
  }
  database().execute(
      fmt::format("PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF; PRAGMA cache_size = "
                  "-16384; PRAGMA journal_size_limit = {}; PRAGMA wal_autocheckpoint = {}",
                  2 * wal_bytes, wal_bytes / database().number("PRAGMA page_size")));
  check_format(database());  // a file that has just changed its mode gets its -wal at a read
  wal_inode_ = inode_of(path + "-wal");
}

WriteFile::~WriteFile() {
  if (!was_moved()) return;
  // A checkpoint would end by removing the -wal of whatever file has the name now.
  sqlite3_db_config(database().get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  // This file's own -wal would be applied to one that has replaced it, and ruin that.
  const std::string& path = database().path();
  if (inode_of(path) == 0 || inode_of(path + "-wal") != wal_inode_) return;
  for (const char* suffix : side_files) unlink((path + suffix).c_str());
}

bool WriteFile::was_moved() const {
  int moved = 0;
  sqlite3_file_control(database().get(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  return moved != 0;
}

void WriteFile::roll_back() {
  reset_statements();
  if (database().in_transaction())
    sqlite3_exec(database().get(), "ROLLBACK", nullptr, nullptr, nullptr);
}

void rename_file(const std::string& from, const std::string& to) {
  if (rename(from.c_str(), to.c_str()) != 0) throw_errno("cannot rename " + from);
  for (const char* suffix : side_files) {
    if (rename((from + suffix).c_str(), (to + suffix).c_str()) != 0 && errno != ENOENT)
      throw_errno("cannot rename " + from + suffix);
  }
  stores::sync_entries(stores::parent_directory(to));
}

void remove_file(const std::string& path) {
  for (const std::string& name : {path, path + side_files[0], path + side_files[1]}) {
    if (unlink(name.c_str()) != 0 && errno != ENOENT) throw_errno("cannot remove " + name);
  }
}

int64_t size_of_file(const std::string& path) {
  int64_t bytes = 0;
  for (const std::string& name : {path, path + side_files[0], path + side_files[1]}) {
    if (struct stat status{}; stat(name.c_str(), &status) == 0) bytes += status.st_size;
  }
  return bytes;
}

}  // namespace tessera::history
