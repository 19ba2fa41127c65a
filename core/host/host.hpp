#pragma once

#include <list>

#include "core/host/alarm.hpp"
#include "core/host/task.hpp"
#include "core/host/watchdog_alarm.hpp"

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
  /// Returns whether a message from the supervisor is waiting.
  bool sleep_until(std::optional<Nanos> due);
  void wake_task(int fd);
  void watch(int operation, int fd, uint32_t events) const;
  void handle_order(Order order);
  void run_round();
  Nanos shortest_timeout() const;
  void wake_worker();

  TaskResources resources_;
  Fd doorbell_{doorbell_fd};
  Alarm timer_;
  WatchdogAlarm watchdog_{Fd(watchdog_fd)};
  bool awaits_room_ = false;  // to write to the supervisor
  HandOver hand_over_{1s};
  int follower_cpu_ = -1;
  std::list<Task> tasks_;
  std::vector<Task*> served_;
};

}  // namespace tessera::host
