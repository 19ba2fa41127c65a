#pragma once

#include <vector>

#include "core/model/sample.hpp"

namespace tessera::pipeline {

/// Notices two daemons that publish under one name. After a restart, one run of the daemon ends
/// before the next begins. The runs of two daemons take turns.
class NameClash {
 public:
  /// Times here are by the steady clock.
  void observe(const Sample& sample, Nanos now);
  bool is_going_on(Nanos now) const { return now < until_; }

 private:
  /// One start of a daemon, and the times of its samples.
  struct Run {
    uint64_t id;
    Nanos first;
    Nanos last;
  };

  std::vector<Run> runs_;  // the one heard last is last
  int overlaps_ = 0;
  Nanos until_{};
};

}  // namespace tessera::pipeline
