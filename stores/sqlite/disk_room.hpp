// Staying able to write on a full disk. Even a deletion needs room in the -wal file, and a -wal
// can only start over once the database file has taken its pages.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include <tessera/fd.hpp>

#include "stores/sqlite/database.hpp"

namespace tessera::sqlite {

/// Keeps blocks of the disk for the -wal, and says how much more the store may take. In bytes.
/// It must outlive the connection.
class DiskRoom {
 public:
  DiskRoom() = default;
  DiskRoom(const DiskRoom&) = delete;
  DiskRoom& operator=(const DiskRoom&) = delete;
  ~DiskRoom() { reserve(); }

  /// For before each transaction. The database must have its -wal file.
  void measure(const Database& database);

  /// Grows the file to hold all pages of the open transaction, so that no checkpoint can find the
  /// disk full.
  void allocate_pages(const Database& database) const;

  /// The size that the file can reach before the disk is full. Nothing if that is not known.
  std::optional<int64_t> capacity() const;
  /// The most that a store with retention should hold. It leaves room for its next transaction,
  /// and some to the rest of the machine, such as the journal.
  std::optional<int64_t> most_data() const;

  /// Whether a transaction of the usual size might not fit.
  bool is_tight() const;
  /// What one transaction may add.
  int64_t most_added() const;
  /// What one transaction may write to the -wal.
  int64_t wal_room() const;

 private:
  void reserve() noexcept;
  int64_t usable() const;

  std::shared_ptr<const Fd> file_;
  Fd wal_;
  int64_t file_size_ = 0;
  int64_t wal_allocated_ = 0;
  std::optional<int64_t> free_;
};

}  // namespace tessera::sqlite
