#pragma once

#include <string>

#include <tessera/fd.hpp>

#include "stores/sqlite/database.hpp"

namespace tessera::sqlite {

/// A sound copy of one state of a database, under a temporary name. It is removed unless it
/// is moved into place.
class CheckedCopy {
 public:
  /// The copy is made beside `destination`. Throws Damaged if the database is.
  CheckedCopy(const Database& source, std::string destination);
  /// The same for the file of an sqlite store.
  CheckedCopy(const std::string& store, std::string destination);

  /// The copy, which is closed to others.
  const Fd& file() const { return temporary_.file; }

  /// Replaces whatever is at the destination, lastingly.
  void move_into_place();

 private:
  struct Temporary {
    explicit Temporary(const std::string& destination);
    Temporary(const Temporary&) = delete;
    Temporary& operator=(const Temporary&) = delete;
    ~Temporary() { unlink(path.c_str()); }

    std::string path;
    Fd file;
  };

  /// `check` is the pragma that checks the copy.
  void fill(const Database& source, const char* check) const;

  std::string destination_;
  Temporary temporary_;
};

}  // namespace tessera::sqlite
