#include "core/host/task.hpp"

#include <malloc.h>
#include <sys/epoll.h>

#include "core/base/pack.hpp"
#include "core/model/limits.hpp"
#include "core/plugin/description.hpp"

namespace tessera::host {
namespace {

constexpr Nanos longest_retry = 1min;
constexpr Nanos longest_probe = 5min;

/// Marks a slot busy, for the watchdog and for laying the blame after a crash.
class Busy {
 public:
  explicit Busy(Slot& slot) : slot_(slot) { slot.busy_since = steady_now().count(); }
  Busy(const Busy&) = delete;
  Busy& operator=(const Busy&) = delete;
  ~Busy() {
    slot_.finished_at = steady_now().count();
    slot_.busy_ns += slot_.finished_at - slot_.busy_since;
    slot_.busy_since = 0;
  }

 private:
  Slot& slot_;
};

}  // namespace

Task::Task(TaskResources& resources, Open order)
    : resources_(resources),
      order_(std::move(order)),
      slot_(resources.board.slot(order_.slot)),
      schedule_(order_.setup.interval, order_.offset),
      retries_(std::max<Nanos>(order_.setup.interval / 2, 50ms), longest_probe) {
  job_id_.reserve(limits::name_bytes);
  set_paused(order_.paused);
}

Task::~Task() {
  close();
  {
    const Busy busy(slot_);
    library_.reset();
  }
  slot_.due_at = 0;
  report(State::closed);
}

std::optional<Nanos> Task::due() const {
  return order_.paused ? std::nullopt : std::optional(schedule_.due());
}

void Task::run() {
  if (instance_) return sample();
  open();
}

void Task::reschedule(Moment now) {
  if (restart_after_) {
    schedule_.start(now, *std::exchange(restart_after_, std::nullopt));
  } else {
    slot_.missed_ticks += schedule_.advance(now);
  }
  slot_.due_at = due().value_or(0ns).count();
}

void Task::set_paused(bool paused) {
  order_.paused = paused;
  retries_.reset();
  restart_after_ = 0ns;
  if (paused) {
    watch(false);
    const bool held =
        instance_ && instance_->keeps_totals_over_pause() && attempt([&] { instance_->pause(); });
    if (!held) close();
    slot_.job_valid_until = 0;
    report(State::paused);
  } else if (!instance_) {
    open();
  } else if (attempt([&] { instance_->resume(); })) {
    watch(true);
    report(State::running);
  } else {
    close();
  }
  reschedule(Moment::now());
  resources_.supervisor.send(pack(Report(StateChange{slot(), state_, detail_, true})));
}

template <class Call>
bool Task::attempt(Call call) {
  try {
    const Busy busy(slot_);
    call();
    return true;
  } catch (const Unavailable& cause) {
    publish();  // what it gave before it failed
    close();
    restart_after_ = retries_.next();
    report(State::unavailable, cause.what());
  } catch (const std::exception& cause) {
    watch(false);
    ++slot_.errors;
    restart_after_ = std::min(retries_.next(), longest_retry);
    report(State::failing, cause.what());
  }
  slot_.job_valid_until = 0;
  return false;
}

void Task::open() {
  const bool opened = attempt([&] {
    if (!library_) library_.emplace(order_.path);
    names_job_ = (library_->sampler().flags & TESSERA_NAMES_JOB) != 0;
    if (order_.unchecked)
      order_.setup.settings = check_options(library_->info(), *order_.unchecked);
    instance_.emplace(*library_, order_.setup);
  });
  if (!opened) return;
  watch(true);
  restart_after_ = 0ns;
  // After trouble, only a sample shows that all is well again.
  if (state_ == State::starting || state_ == State::paused) report(State::running);
}

void Task::watch(bool wanted) {
  const int fd = wanted && instance_ ? instance_->descriptor() : -1;
  if (fd == watched_) return;
  if (watched_ >= 0) epoll_ctl(resources_.waiter.get(), EPOLL_CTL_DEL, watched_, nullptr);
  epoll_event event{EPOLLIN, {.fd = fd}};
  // One that cannot be waited for, such as a plain file's, is left to the rounds.
  watched_ =
      fd >= 0 && epoll_ctl(resources_.waiter.get(), EPOLL_CTL_ADD, fd, &event) == 0 ? fd : -1;
}

void Task::wake() {
  if (!attempt([&] { instance_->wake(); })) reschedule(Moment::now());
  publish();
}

void Task::close() {
  watch(false);
  const Busy busy(slot_);
  instance_.reset();
  has_sampled_ = false;
  slot_.job_valid_until = 0;
}

void Task::sample() {
  LeakAudit& audit = resources_.audit;
  // The first sample is not audited, since it has to grow buffers and open files.
  const bool is_first = !std::exchange(has_sampled_, true);
  const bool audited = !is_first && audit.active();
  const LeakAudit::Usage before = audited ? audit.measure() : LeakAudit::Usage();
  const bool sampled = attempt([&] { instance_->sample(); });
  if (audited) {
    const LeakAudit::Usage after = audit.measure();
    slot_.bytes_grown += after.bytes - before.bytes;
    slot_.descriptors_grown += after.descriptors - before.descriptors;
  }
  if (!sampled) return publish();

  ++slot_.rounds;
  retries_.reset();
  watch(true);
  if (state_ != State::running) report(State::running);
  if (names_job_) {
    slot_.node_is_shared = instance_->saw_shared_node();
    resources_.board.name_job(slot(), instance_->named_job(),
                              Nanos(slot_.finished_at) + order_.setup.interval * 3 / 2 + 100ms);
  }
  publish();
  // Declaring sets leaves about a quarter of the heap free.
  if (is_first) malloc_trim(0);
}

void Task::publish() {
  if (!instance_) return;
  resources_.board.read_job(Nanos(slot_.finished_at), job_id_);
  instance_->take_samples(job_id_, [&](const Sample& taken) {
    if (!resources_.ring.write(taken)) ++slot_.dropped;
  });
}

void Task::report(State state, std::string_view detail) {
  if (state == state_ && detail == detail_) return;
  state_ = state;
  detail_ = detail;
  resources_.supervisor.send(pack(Report(StateChange{slot(), state_, detail_})));
}

}  // namespace tessera::host
