#pragma once

#include "stores/history/snapshot.hpp"

namespace tessera::history {

/// Goes through the days' files a little at a time, newest first, so that damage is found while a
/// backup can still make up for it. It begins a round once a day at most.
class Scrubber {
 public:
  explicit Scrubber(std::string directory) : directory_(std::move(directory)) {}

  /// Checks blocks of about this many bytes.
  std::vector<Damage> step(size_t bytes);
  /// Makes this file the next, if it is still there.
  void check_again(const std::string& name);

 private:
  std::string directory_;
  std::vector<std::string> left_;  ///< The next is last.
  int64_t last_id_ = 0;
  std::optional<Nanos> round_began_;
};

}  // namespace tessera::history
