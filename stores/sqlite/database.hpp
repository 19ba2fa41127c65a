// Owners of an SQLite connection and of a statement. Every failure names the file and the cause.
#pragma once

#include <sqlite3.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace tessera::sqlite {

/// A name as SQL text, whatever it holds.
std::string sql_name(std::string_view name);

/// The file is no database, or parts of it make no sense.
struct Damaged : std::runtime_error {
  using runtime_error::runtime_error;
};

/// For reading a file that nobody writes, with no lock and no -wal file.
std::string immutable_uri(std::string_view path);

/// Closing it rolls back an open transaction.
class Database {
 public:
  /// `uri`, if given, is opened in place of the path.
  Database(std::string path, int flags, const std::string& uri = "");

  const std::string& path() const { return path_; }
  sqlite3* get() const { return handle_.get(); }

  void execute(const std::string& sql) const;
  /// The first value of the first row, or 0.
  int64_t number(const std::string& sql) const;
  bool in_transaction() const { return sqlite3_get_autocommit(get()) == 0; }

  /// The file, with links followed. Its -wal and -shm files are named after this.
  std::string real_path() const { return sqlite3_db_filename(get(), "main"); }
  /// SQLite's own handle. To close another descriptor of the file would drop the process's locks.
  sqlite3_file& file() const;
  int64_t file_size() const;

  void check(int result) const {
    if (result != SQLITE_OK) throw_error();
  }
  [[noreturn]] void throw_error() const;

 private:
  struct Close {
    void operator()(sqlite3* handle) const { sqlite3_close_v2(handle); }
  };

  std::string path_;
  std::unique_ptr<sqlite3, Close> handle_;
};

/// Bytes to bind that are no text.
struct Blob {
  std::string_view bytes;
};

/// Parameters count from 1 and result columns from 0, as in SQLite. The database must outlive it.
class Statement {
 public:
  Statement(const Database& database, const std::string& sql);

  /// Text is not copied: it must last until the statement's last step.
  void bind(int index, std::string_view text) {
    database_->check(sqlite3_bind_text(get(), index, text.empty() ? "" : text.data(),
                                       static_cast<int>(text.size()), SQLITE_STATIC));
  }
  void bind(int index, Blob blob) {
    database_->check(
        sqlite3_bind_blob64(get(), index, blob.bytes.data(), blob.bytes.size(), SQLITE_STATIC));
  }
  void bind(int index, int64_t value) { database_->check(sqlite3_bind_int64(get(), index, value)); }
  void bind(int index, double value) { database_->check(sqlite3_bind_double(get(), index, value)); }
  void bind(int index, std::nullopt_t) { database_->check(sqlite3_bind_null(get(), index)); }
  template <class Value>
  void bind(int index, const std::optional<Value>& value) {
    value ? bind(index, *value) : bind(index, std::nullopt);
  }

  /// Starts again, with these as the first parameters.
  template <class... Values>
  Statement& with(const Values&... values) {
    reset();
    [[maybe_unused]] int index = 0;
    (bind(++index, values), ...);
    return *this;
  }

  /// Whether there is another row. After the last one the statement is reset.
  bool step();
  /// Runs a statement that changes rows, and returns how many.
  int run();
  /// The first value of the first row, unless that is NULL or there is none.
  std::optional<int64_t> number();
  void reset() { sqlite3_reset(get()); }

  bool is_null(int column) const { return sqlite3_column_type(get(), column) == SQLITE_NULL; }
  int64_t integer(int column) const { return sqlite3_column_int64(get(), column); }
  double real(int column) const { return sqlite3_column_double(get(), column); }
  /// Empty for NULL. Valid until the next step.
  std::string_view text(int column) const;
  std::string_view blob(int column) const;

 private:
  struct Finalize {
    void operator()(sqlite3_stmt* handle) const { sqlite3_finalize(handle); }
  };

  sqlite3_stmt* get() const { return handle_.get(); }

  const Database* database_;
  std::unique_ptr<sqlite3_stmt, Finalize> handle_;
};

}  // namespace tessera::sqlite
