#pragma once

#include <map>
#include <mutex>
#include <string>

namespace tessera::stores {

/// What a store keeps from one opening to the next, for as long as its process runs. The host
/// closes a store after any error, and the loss of its data is one, so that data cannot tell of the
/// loss.
template <class Contents>
class Remembered {
 public:
  /// Takes what the last one with this key has left.
  explicit Remembered(std::string key) {
    const std::lock_guard lock(left().mutex);
    entry_ = left().by_key.extract(left().by_key.try_emplace(std::move(key)).first);
  }
  Remembered(const Remembered&) = delete;
  Remembered& operator=(const Remembered&) = delete;
  ~Remembered() {
    const std::lock_guard lock(left().mutex);
    left().by_key.insert(std::move(entry_));
  }

  Contents* operator->() { return &entry_.mapped(); }

 private:
  struct Left {
    std::mutex mutex;
    std::map<std::string, Contents> by_key;
  };

  static Left& left() {
    static Left all;
    return all;
  }

  typename std::map<std::string, Contents>::node_type entry_;
};

}  // namespace tessera::stores
