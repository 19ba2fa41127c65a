#include "stores/sqlite/checked_copy.hpp"

#include <cstdio>
#include <filesystem>

#include "core/base/error.hpp"
#include "core/base/files.hpp"
#include "stores/common/file_system.hpp"
#include "stores/sqlite/read_connection.hpp"

namespace tessera::sqlite {
namespace {

std::string database_file(const std::string& name) {
  std::error_code error;
  // SQLite keeps the -wal file beside the target of a link.
  const std::filesystem::path path = std::filesystem::canonical(name, error);
  if (error) fail<UsageError>("cannot open '{}': {}", name, error.message());
  if (!std::filesystem::is_regular_file(path)) fail<UsageError>("{} is not a file", name);
  return path;
}

/// In one step, so that the store's commits do not make it start over.
void copy_pages(const Database& from, const Database& to) {
  sqlite3_backup* const backup = sqlite3_backup_init(to.get(), "main", from.get(), "main");
  if (backup == nullptr) to.throw_error();
  const int result = sqlite3_backup_step(backup, -1);
  sqlite3_backup_finish(backup);
  if (result == SQLITE_CORRUPT) fail<Damaged>("{} is damaged, and was not copied", from.path());
  if (result != SQLITE_DONE)
    fail("cannot copy {} to {}: {}", from.path(), to.path(), sqlite3_errstr(result));
}

/// Empty if there is none.
std::string first_flaw(const Database& database, const char* pragma) try {
  Statement check(database, fmt::format("PRAGMA {}(1)", pragma));
  std::string flaw(check.step() ? check.text(0) : "");
  return flaw == "ok" ? "" : flaw.substr(flaw.rfind('\n') + 1);
} catch (const Damaged&) {
  return sqlite3_errstr(SQLITE_CORRUPT);
}

}  // namespace

CheckedCopy::Temporary::Temporary(const std::string& destination)
    : path(fmt::format("{}.{}.part", destination, getpid())),
      file(open_file(path, O_RDWR | O_CREAT | O_EXCL, stores::new_file_mode)) {}

CheckedCopy::CheckedCopy(const Database& source, std::string destination)
    : destination_(std::move(destination)), temporary_(destination_) {
  fill(source, "integrity_check");
}

CheckedCopy::CheckedCopy(const std::string& store, std::string destination)
    : destination_(std::move(destination)), temporary_(destination_) {
  const ReadConnection connection(database_file(store));
  // Its indexes have an entry for each row of each sample, and would take hours to compare.
  fill(connection.database(), "quick_check");
  connection.require_unchanged();
}

void CheckedCopy::fill(const Database& source, const char* check) const {
  // An exclusive lock needs no shared memory, so the copy may be on a network file system.
  const Database copy(temporary_.path, SQLITE_OPEN_READWRITE);
  copy.execute(
      "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
  copy_pages(source, copy);
  // Out of WAL mode it is one file, and no -wal can be taken for its own.
  copy.execute("PRAGMA journal_mode = DELETE");
  if (const std::string flaw = first_flaw(copy, check); !flaw.empty())
    fail<Damaged>("{} is damaged ({}), and was not copied", source.path(), flaw);
}

void CheckedCopy::move_into_place() {
  if (fsync(file().get()) != 0) throw_errno("cannot sync " + temporary_.path);
  if (rename(temporary_.path.c_str(), destination_.c_str()) != 0)
    throw_errno("cannot make " + destination_);
  sync_directory(parent_of(destination_));
}

}  // namespace tessera::sqlite
