#pragma once

#include <list>

#include "core/host/alarm.hpp"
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
  void watch(int operation, int fd, uint32_t events) const;
  void obey(Order order);
  void run_round();
  /// Takes the times of a round. Returns whether that was needed now.
  bool put_off_watchdog(Nanos start, Nanos end, Nanos next_round);
  void wake_worker();

  Surroundings surroundings_;
  Fd doorbell_{doorbell_fd};
  Alarm timer_;
  Alarm watchdog_{Fd(watchdog_fd)};
  Nanos put_off_at_{};
  Fd waiter_;
  bool awaits_room_ = false;  // to write to the supervisor
  HandOver hand_over_{1s};
  int follower_cpu_ = -1;
  std::list<Task> tasks_;
  std::vector<Task*> served_;
};

}  // namespace tessera::host
