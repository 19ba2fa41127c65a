#pragma once

#include <list>

#include "core/host/task.hpp"

namespace tessera::host {

/// A plugin host: runs the samplers that the supervisor gives it, on one timer. Its descriptors
/// are the inherited ones of InheritedFd.
class Host {
 public:
  Host();

  /// Returns when the supervisor closes the channel.
  void run();

 private:
  std::optional<Nanos> next_due() const;
  /// Returns whether the supervisor has something to say.
  bool sleep_until(std::optional<Nanos> due);
  void obey(Order order);
  void run_round();
  void wake_worker();

  Surroundings surroundings_;
  Fd doorbell_{doorbell_fd};
  Fd timer_;
  Nanos hand_over_every_ = 1s;
  std::list<Task> tasks_;
  std::vector<Task*> served_;
};

}  // namespace tessera::host
