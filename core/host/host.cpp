#include "core/host/host.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include "core/base/pack.hpp"

namespace tessera::host {
namespace {

/// More than this in the ring wakes the worker early. It bounds the memory that a node touches.
constexpr size_t early_hand_over_bytes = 256 << 10;

/// Tasks that started apart computed the same tick from different readings of the clocks.
constexpr Nanos same_tick = 100us;

}  // namespace

Host::Host() : timer_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) {
  if (!timer_) throw_errno("cannot make a timer");
  // A program that a plugin runs must not keep these open.
  for (const int fd : {channel_fd, ring_fd, doorbell_fd}) fcntl(fd, F_SETFD, FD_CLOEXEC);
}

void Host::run() {
  Channel& supervisor = surroundings_.supervisor;
  while (!supervisor.closed()) {
    if (sleep_until(next_due())) {
      supervisor.flush();
      while (const auto message = supervisor.receive()) obey(unpack<Order>(message->bytes));
      wake_worker();
    }
    run_round();
  }
}

/// The first tick, or the last of those that go with it, so that none is served early.
std::optional<Nanos> Host::next_due() const {
  std::optional<Nanos> first;
  for (const Task& task : tasks_) {
    if (const auto due = task.due()) first = std::min(*due, first.value_or(*due));
  }
  std::optional<Nanos> last = first;
  for (const Task& task : tasks_) {
    if (const auto due = task.due(); due && *due < *first + same_tick) last = std::max(*last, *due);
  }
  return last;
}

bool Host::sleep_until(std::optional<Nanos> due) {
  // A timerfd, because the kernel lets poll's own timeout run late by a thousandth.
  const itimerspec alarm{.it_value = to_timespec(due.value_or(0ns))};
  timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &alarm, nullptr);
  const Channel& supervisor = surroundings_.supervisor;
  pollfd watched[] = {{supervisor.fd(), supervisor.poll_events(), 0}, {timer_.get(), POLLIN, 0}};
  return poll(watched, std::size(watched), -1) > 0 && watched[0].revents != 0;
}

void Host::obey(Order order) {
  std::visit(
      Handlers{[&](Open& open) { tasks_.emplace_back(surroundings_, std::move(open)); },
               [&](Close close) {
                 tasks_.remove_if([&](const Task& task) { return task.slot() == close.slot; });
               },
               [&](Pause pause) {
                 for (Task& task : tasks_) {
                   if (task.slot() == pause.slot) task.set_paused(pause.paused);
                 }
               },
               [&](HandOver hand_over) { hand_over_every_ = hand_over.every; }},
      order);
  served_.reserve(tasks_.size());
}

void Host::run_round() {
  const Moment start = Moment::now();
  served_.clear();
  // Those that name the job go first, so that the round's other samples carry it.
  for (const bool namers : {true, false}) {
    for (Task& task : tasks_) {
      if (task.names_job() == namers && task.due().value_or(Nanos::max()) <= start.steady) {
        served_.push_back(&task);
      }
    }
  }
  if (served_.empty()) return;
  for (Task* task : served_) task->run();
  const Moment end = Moment::now();
  for (Task* task : served_) task->reschedule(end);

  if (surroundings_.audit.end_round()) surroundings_.supervisor.send(pack(Report(Grown())));

  const size_t waiting = surroundings_.ring.bytes_waiting();
  const std::optional<Nanos> next = next_due();
  const bool last_in_period = !next || (end.wall_at(*next) + same_tick) / hand_over_every_ !=
                                           (start.wall + same_tick) / hand_over_every_;
  if (waiting > early_hand_over_bytes || (waiting > 0 && last_in_period)) wake_worker();
}

void Host::wake_worker() {
  eventfd_write(doorbell_.get(), 1);
}

}  // namespace tessera::host
