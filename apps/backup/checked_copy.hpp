#pragma once

#include <string>

#include <tessera/fd.hpp>

namespace tessera::backup {

/// A sound copy of one state of an sqlite store, under a temporary name. It is removed unless it
/// is moved into place.
class CheckedCopy {
 public:
  /// The copy is made beside `destination`. Throws if the store is damaged.
  CheckedCopy(const std::string& source, std::string destination);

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

  std::string destination_;
  Temporary temporary_;
};

}  // namespace tessera::backup
