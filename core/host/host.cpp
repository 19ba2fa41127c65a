#include "core/host/host.hpp"

#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "core/base/pack.hpp"

namespace tessera::host {
namespace {

/// More than this in the ring wakes the worker early. It bounds the memory that a node touches.
constexpr size_t early_hand_over_bytes = 256 << 10;

}  // namespace

Host::Host() {
  resources_.waiter = Fd(epoll_create1(EPOLL_CLOEXEC));
  if (!resources_.waiter) throw_errno("cannot make an epoll instance");
  watch(EPOLL_CTL_ADD, timer_.fd(), EPOLLIN | EPOLLET);
  watch(EPOLL_CTL_ADD, channel_fd, EPOLLIN);
  // A program that a plugin runs must not keep these open.
  for (const int fd : {channel_fd, ring_fd, doorbell_fd, watchdog_fd})
    fcntl(fd, F_SETFD, FD_CLOEXEC);
}

void Host::run() {
  Channel& supervisor = resources_.supervisor;
  while (!supervisor.closed()) {
    if (sleep_until(next_due())) {
      supervisor.flush();
      while (const auto message = supervisor.receive()) handle_order(unpack<Order>(message->bytes));
      watchdog_.before_call(steady_now(), shortest_timeout());  // a new sampler's may be shorter
      wake_worker();
    }
    run_round();
  }
}

/// Returns the earliest tick. If others follow within `same_tick`, it returns the last of those, so
/// that one wake-up serves them all and none runs early.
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
  // A timerfd, because the kernel lets a wait's own timeout run late by a thousandth.
  timer_.set(due.value_or(0ns));
  if (const bool has_unsent = resources_.supervisor.has_unsent();
      std::exchange(awaits_room_, has_unsent) != has_unsent) {
    watch(EPOLL_CTL_MOD, channel_fd, has_unsent ? EPOLLIN | EPOLLOUT : EPOLLIN);
  }
  // This uses epoll, since the setup in each call of poll() would cost a twentieth of a round.
  epoll_event events[8];
  const int count = epoll_wait(resources_.waiter.get(), events, std::size(events), -1);
  bool has_message = false;
  for (const epoll_event& event : std::span(events, std::max(count, 0))) {
    if (event.data.fd == timer_.fd()) continue;
    watchdog_.before_call(steady_now(), shortest_timeout());
    has_message = has_message || event.data.fd == channel_fd;
    if (event.data.fd != channel_fd) wake_task(event.data.fd);
  }
  return has_message;
}

void Host::wake_task(int fd) {
  const size_t waiting = resources_.ring.bytes_waiting();
  for (Task& task : tasks_) {
    if (task.watched() == fd) task.wake();
  }
  // A sample that is published between rounds is an event, so the worker gets it at once.
  if (const size_t now = resources_.ring.bytes_waiting(); now > 0 && now != waiting) wake_worker();
}

void Host::watch(int operation, int fd, uint32_t events) const {
  epoll_event wanted{events, {.fd = fd}};
  if (epoll_ctl(resources_.waiter.get(), operation, fd, &wanted) != 0)
    throw_errno("cannot watch a descriptor");
}

void Host::handle_order(Order order) {
  std::visit(
      Handlers{[&](Open& open) { tasks_.emplace_back(resources_, std::move(open)); },
               [&](Close close) {
                 tasks_.remove_if([&](const Task& task) { return task.slot() == close.slot; });
               },
               [&](Pause pause) {
                 for (Task& task : tasks_) {
                   if (task.slot() == pause.slot) task.set_paused(pause.paused);
                 }
               },
               [&](HandOver hand_over) {
                 hand_over_ = hand_over;
                 follower_cpu_ = -1;
               }},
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
  // A round counts for the period of its tick. If it did not, a late one could leave a period
  // with no last round, and its samples would wait for the end of the next.
  Nanos tick = start.steady;
  for (const Task* task : served_) tick = std::min(tick, task->due().value_or(tick));
  for (Task* task : served_) task->run();
  const Moment end = Moment::now();
  for (Task* task : served_) task->reschedule(end);
  const std::optional<Nanos> next = next_due();
  const Nanos next_round = next.value_or(end.steady);
  if (tasks_.size() > 1 && end.steady - start.steady > slow_sample) watchdog_.let_ring(end.steady);
  // Whenever the host postpones the watchdog, it checks for leaks itself.
  const bool unwatched = watchdog_.is_near(end.steady, next_round);
  if (unwatched) watchdog_.postpone(end.steady, next_round, shortest_timeout());
  if (resources_.audit.end_round(unwatched)) resources_.supervisor.send(pack(Report(Grown())));

  const size_t waiting = resources_.ring.bytes_waiting();
  const bool last_in_period = !next || (end.wall_at(*next) + same_tick) / hand_over_.every !=
                                           (start.wall_at(tick) + same_tick) / hand_over_.every;
  if (waiting > early_hand_over_bytes || (waiting > 0 && last_in_period)) wake_worker();
}

Nanos Host::shortest_timeout() const {
  Nanos timeout = longest_unwatched;
  for (const Task& task : tasks_) timeout = std::min(timeout, task.timeout());
  return timeout;
}

/// On one CPU, a round disturbs one of a job's ranks and not two, and finds warmer caches. The
/// scheduler stays free to move this process, and so the pair.
void Host::wake_worker() {
  if (const int cpu = sched_getcpu();
      hand_over_.follower != 0 && std::exchange(follower_cpu_, cpu) != cpu) {
    confine(hand_over_.follower, {&cpu, 1});
  }
  eventfd_write(doorbell_.get(), 1);
}

}  // namespace tessera::host
