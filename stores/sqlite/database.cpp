#include "stores/sqlite/database.hpp"

#include <system_error>

namespace tessera::sqlite {
namespace {

constexpr int busy_timeout_ms = 2000;

}  // namespace

std::string sql_name(std::string_view name) {
  std::string sql = "`";  // In double quotes, the name of a missing column would pass as text.
  for (const char letter : name) sql.append(letter == '`' ? 2 : 1, letter);
  return sql + '`';
}

std::string immutable_uri(std::string_view path) {
  std::string uri = "file:";
  for (const char letter : path) {
    uri += letter == '%'   ? "%25"
           : letter == '?' ? "%3f"
           : letter == '#' ? "%23"
                           : std::string{letter};
  }
  return uri + "?immutable=1";
}

Database::Database(std::string path, int flags, const std::string& uri) : path_(std::move(path)) {
  sqlite3* handle = nullptr;
  const int result = sqlite3_open_v2(uri.empty() ? path_.c_str() : uri.c_str(), &handle,
                                     flags | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_URI, nullptr);
  handle_.reset(handle);
  check(result);
  check(sqlite3_busy_timeout(handle, busy_timeout_ms));
}

void Database::execute(const std::string& sql) const {
  check(sqlite3_exec(get(), sql.c_str(), nullptr, nullptr, nullptr));
}

int64_t Database::number(const std::string& sql) const {
  return Statement(*this, sql).number().value_or(0);
}

sqlite3_file& Database::file() const {
  sqlite3_file* file = nullptr;
  sqlite3_file_control(get(), "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&file));
  if (file == nullptr || file->pMethods == nullptr)
    throw std::runtime_error(path_ + " is not open");
  return *file;
}

int64_t Database::file_size() const {
  sqlite3_file& handle = file();
  sqlite3_int64 size = 0;
  if (handle.pMethods->xFileSize(&handle, &size) != SQLITE_OK)
    throw std::runtime_error("cannot tell the size of " + path_);
  return size;
}

void Database::throw_error() const {
  const int code = sqlite3_errcode(get());
  std::string message = path_ + ": " + sqlite3_errmsg(get());
  if (code == SQLITE_NOTADB) throw Damaged(message);
  if (code == SQLITE_CORRUPT) {
    throw Damaged(message + "; replace it with `tessera restore`, or move it away to begin anew");
  }
  if (sqlite3_extended_errcode(get()) == SQLITE_READONLY_DIRECTORY) {
    message += " (its directory is not writable)";
  } else if (const int error = sqlite3_system_errno(get());
             error != 0 && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN)) {
    message += " (" + std::generic_category().message(error) + ")";
  }
  throw std::runtime_error(message);
}

Statement::Statement(const Database& database, const std::string& sql) : database_(&database) {
  sqlite3_stmt* handle = nullptr;
  database.check(sqlite3_prepare_v2(database.get(), sql.c_str(), -1, &handle, nullptr));
  handle_.reset(handle);
}

bool Statement::step() {
  const int result = sqlite3_step(get());
  if (result == SQLITE_ROW) return true;
  if (result != SQLITE_DONE) database_->throw_error();
  reset();
  return false;
}

int Statement::run() {
  step();
  return sqlite3_changes(database_->get());
}

std::optional<int64_t> Statement::number() {
  std::optional<int64_t> value;
  if (step() && !is_null(0)) value = integer(0);
  reset();
  return value;
}

std::string_view Statement::text(int column) const {
  const auto* bytes = reinterpret_cast<const char*>(sqlite3_column_text(get(), column));
  if (bytes == nullptr) return {};
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(get(), column))};
}

std::string_view Statement::blob(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(get(), column));
  if (bytes == nullptr) return {};
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(get(), column))};
}

}  // namespace tessera::sqlite
