#include "stores/sqlite/store_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>

#include "stores/common/directories.hpp"
#include "stores/common/file_system.hpp"
#include "stores/sqlite/catalogue.hpp"

namespace tessera::sqlite {
namespace {

void check_place(const std::string& path) {
  if (const std::optional<std::string> type = stores::network_file_system(path)) {
    throw BadOption(path + " is on " + *type +
                    ", where SQLite's WAL mode can corrupt it: keep it on a local disk");
  }
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) {
    stores::check_directory(stores::parent_directory(path));
  } else if (!S_ISREG(status.st_mode)) {
    throw BadOption(path + " is not a regular file");
  }
}

/// Its commits may be the only copy of samples, so it is kept.
void set_wal_aside(const std::string& path, Context context) {
  const std::string wal = path + "-wal";
  struct stat status{};
  if (stat(wal.c_str(), &status) != 0 || status.st_size == 0) return;
  if (unlink((path + "-shm").c_str()) != 0 && errno != ENOENT)
    throw_errno("cannot remove " + path + "-shm");
  if (rename(wal.c_str(), (wal + ".old").c_str()) != 0) throw_errno("cannot rename " + wal);
  stores::sync_entries(stores::parent_directory(path));
  context.warn(wal + " belongs to an earlier file of that name, and is kept as " + wal + ".old");
}

Database open_or_create(const std::string& path, Context context) {
  check_place(path);
  if (access(path.c_str(), F_OK) != 0) {
    stores::ensure_directory(stores::parent_directory(path));
    set_wal_aside(path, context);
    // SQLite would let everybody read it. The -wal and -shm files get the mode of this one.
    if (!Fd(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, stores::new_file_mode)))
      throw_errno("cannot create " + path);
  }
  Database database(path, SQLITE_OPEN_READWRITE);
  if (has_foreign_wal(database)) {
    // A copy begins by emptying the file, and must not find a new database made under it.
    if (database.file_size() == 0) {
      throw std::runtime_error(path + " was emptied; remove it to begin anew");
    }
    set_wal_aside(database.real_path(), context);
  }
  return database;
}

}  // namespace

void check_path(const std::string& path) {
  check_place(path);
  if (access(path.c_str(), R_OK) != 0) return;
  const Database database(path, SQLITE_OPEN_READONLY, immutable_uri(path));
  try {
    has_catalogue(database);
  } catch (const Damaged&) {
    // Without its -wal, a sound database can look torn.
    struct stat wal{};
    if (stat((database.real_path() + "-wal").c_str(), &wal) != 0 || wal.st_size == 0) throw;
  }
}

StoreFile::StoreFile(const std::string& path, Context context)
    : database_(open_or_create(path, context)) {
  // This comes first, so that a file of another kind or format stays as it is.
  const bool is_new = !has_catalogue(database_);
  configure(is_new);
  last_count_in_file_ = count_in_file(database_).value_or(0);
  shm_inode_ = shm_inode();
  if (!is_new) return;
  begin();
  measure();
  if (!has_catalogue(database_)) create_catalogue(database_);
  shm_inode_ = shm_inode();
  commit();
}

uint64_t StoreFile::shm_inode() const {
  struct stat status{};
  return stat((database_.real_path() + "-shm").c_str(), &status) == 0 ? status.st_ino : 0;
}

StoreFile::~StoreFile() {
  bool may_checkpoint = false;
  try {
    may_checkpoint = !is_overwritten();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the -wal keeps the commits
  }
  if (!may_checkpoint)
    sqlite3_db_config(database_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
}

void StoreFile::configure(bool is_new) const {
  // These can only be chosen for an empty file. Larger pages save system calls, but a small
  // commit writes more. Auto-vacuum lets the file shrink when max_size is lowered.
  if (is_new) database_.execute("PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL");
  if (Statement mode(database_, "PRAGMA journal_mode = WAL");
      !mode.step() || mode.text(0) != "wal") {
    throw std::runtime_error(database_.path() + ": its file system cannot hold SQLite's WAL");
  }
  database_.execute(
      "PRAGMA synchronous = FULL; PRAGMA cache_size = -16384; PRAGMA secure_delete = OFF;"
      "PRAGMA journal_size_limit = 67108864");
  // A reader who may not write in the directory needs the -wal and -shm files to be there.
  int persist = 1;
  sqlite3_file_control(database_.get(), "main", SQLITE_FCNTL_PERSIST_WAL, &persist);
}

void StoreFile::commit() {
  require_in_place();
  count_commit(database_);
  room_.allocate_pages(database_);
  database_.execute("COMMIT");
  // The next transaction then writes the -wal from its start.
  if (room_.is_tight()) database_.execute("PRAGMA wal_checkpoint(PASSIVE)");
}

void StoreFile::require_in_place() {
  if (is_overwritten()) throw std::runtime_error(database_.path() + " was overwritten");

  // SQLite would go on writing to a deleted file, and nobody would see the samples.
  int moved = 0;
  sqlite3_file_control(database_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  if (moved == 0) return;
  // The last commits are in the -wal file, which did not move along.
  database_.execute("ROLLBACK; PRAGMA wal_checkpoint(TRUNCATE)");
  // A reader of the moved file may hold it, and it does not describe the next one.
  // Another store of this daemon may have made the next one's already.
  if (shm_inode() == shm_inode_) unlink((database_.real_path() + "-shm").c_str());
  throw std::runtime_error(database_.path() + " was moved or deleted");
}

bool StoreFile::is_overwritten() {
  const std::optional<uint32_t> count = count_in_file(database_);
  if (!count) return true;
  if (*count == last_count_in_file_) return false;
  if (static_cast<int32_t>(*count - last_count_in_file_) < 0) return true;
  const auto newest = static_cast<uint32_t>(database_.number("PRAGMA user_version"));
  if (!CountRange{last_count_in_file_, newest}.contains(*count)) return true;
  last_count_in_file_ = *count;
  return false;
}

}  // namespace tessera::sqlite
