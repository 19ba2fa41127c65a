#include "transport/event_loop.hpp"

#include <utility>  // Boost 1.74's Asio needs it first

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

namespace tessera::transport {

namespace asio = boost::asio;
using boost::system::error_code;

EventLoop::EventLoop() : context_(std::make_unique<asio::io_context>(1)) {}

EventLoop::~EventLoop() = default;

void EventLoop::run() {
  context_->run();
}

void EventLoop::stop() {
  context_->stop();
}

void EventLoop::post(Callback callback) {
  asio::post(*context_, std::move(callback));
}

struct Timer::State {
  asio::steady_timer timer;
  Callback on_expiry;
  uint64_t setting = 0;  // Asio cannot cancel a wait that has expired and is queued
  bool is_set = false;
};

Timer::Timer(EventLoop& loop, Callback on_expiry)
    : state_(new State{asio::steady_timer(loop.context()), std::move(on_expiry)}) {}

// NOLINTNEXTLINE(bugprone-exception-escape): cancelling an Asio timer never fails
Timer::~Timer() {
  ++state_->setting;
  state_->timer.cancel();
}

void Timer::set(Nanos delay) {
  state_->is_set = true;
  state_->timer.expires_after(delay);
  state_->timer.async_wait([state = state_, setting = ++state_->setting](error_code /*error*/) {
    if (setting != state->setting) return;
    state->is_set = false;
    state->on_expiry();
  });
}

void Timer::set_at_latest(Nanos delay) {
  if (delay < left()) set(delay);
}

void Timer::cancel() {
  ++state_->setting;
  if (!std::exchange(state_->is_set, false)) return;
  // Asio's own cancel() leaves the kernel's timer running, which would wake a node for nothing. An
  // expiry makes Asio set that timer anew, and costs little while the caches are warm.
  state_->timer.expires_after(0ns);
  state_->timer.async_wait([](error_code /*error*/) {});
}

Nanos Timer::left() const {
  return state_->is_set ? state_->timer.expiry() - std::chrono::steady_clock::now() : Nanos::max();
}

struct Watch::State {
  asio::posix::stream_descriptor descriptor;
  Callback on_ready;
  bool waiting[2] = {};

  static void wait(const std::shared_ptr<State>& state, bool to_write) {
    if (std::exchange(state->waiting[to_write], true)) return;
    using Descriptor = asio::posix::stream_descriptor;
    state->descriptor.async_wait(to_write ? Descriptor::wait_write : Descriptor::wait_read,
                                 [state, to_write](error_code /*error*/) {
                                   state->waiting[to_write] = false;
                                   if (state->descriptor.is_open()) state->on_ready();
                                 });
  }
};

Watch::Watch(EventLoop& loop, int fd, Callback on_ready)
    : state_(new State{{loop.context(), fd}, std::move(on_ready)}) {}

Watch::~Watch() {
  state_->descriptor.release();
}

void Watch::when_readable() {
  State::wait(state_, false);
}

void Watch::when_writable() {
  State::wait(state_, true);
}

}  // namespace tessera::transport
