#pragma once

#include <sys/stat.h>

#include <map>

#include "stores/history/format.hpp"

namespace tessera::history {

/// A connection to one of a store's files, which keeps its statements.
class Connection {
 public:
  const sqlite::Database& database() const { return database_; }

  /// `sql` is a literal. The statement is ready to step.
  template <class... Values>
  sqlite::Statement& query(const char* sql, const Values&... values) {
    return statements_.try_emplace(sql, database_, sql).first->second.with(values...);
  }

  /// Whether the exception that is being handled says that the file is damaged.
  bool is_damage(const std::exception& error) const;

 protected:
  explicit Connection(sqlite::Database database);

  void reset_statements();

 private:
  sqlite::Database database_;
  std::map<const char*, sqlite::Statement> statements_;
};

/// It needs no right to write, and leaves no file behind.
///
/// Without a -wal file nobody has the file open, and SQLite would make one. So such a file is read
/// as a fixed one, and is watched for changes.
class ReadFile : public Connection {
 public:
  explicit ReadFile(const std::string& path) : ReadFile(path, state_of(path)) {}

  /// Between these two, it shows one state of the file.
  void begin();
  void end();

  /// Whether the file is read as a fixed one, and has not stayed so.
  bool has_changed() const { return fixed_ && fixed_ != state_of(database().path()); }

 private:
  using State = std::optional<std::tuple<ino_t, off_t, time_t, long>>;

  ReadFile(const std::string& path, State fixed);
  /// Nothing if the file has a -wal.
  static State state_of(const std::string& path);

  State fixed_;
};

/// Each commit outlasts a power cut.
class WriteFile : public Connection {
 public:
  /// Makes the file with these tables if it is missing. The caller then holds the store's lock.
  /// SQLite lets the -wal file grow to about `wal_bytes`.
  WriteFile(const std::string& path, const std::string& tables, int64_t wal_bytes);
  WriteFile(const WriteFile&) = delete;
  WriteFile& operator=(const WriteFile&) = delete;
  ~WriteFile();

  /// SQLite would go on writing to a deleted file, and nobody would see the samples.
  bool was_moved() const;

  template <class Action>
  void in_transaction(Action action) {
    database().execute("BEGIN IMMEDIATE");
    try {
      action();
      reset_statements();
      database().execute("COMMIT");
    } catch (...) {
      roll_back();
      throw;
    }
  }

 private:
  void roll_back();

  ino_t wal_inode_ = 0;
};

/// These take the -wal and -shm files along.
void rename_file(const std::string& from, const std::string& to);
void remove_file(const std::string& path);
int64_t size_of_file(const std::string& path);

}  // namespace tessera::history
