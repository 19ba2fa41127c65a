// Boost.Asio behind a small interface, so that only two files pay for compiling it. Destroying a
// Timer or a Watch cancels its callback, and may be done from within that callback.
#pragma once

#include <functional>
#include <memory>

#include "core/base/clock.hpp"

namespace boost::asio {
class io_context;
}

namespace tessera::transport {

using Callback = std::function<void()>;

class EventLoop {
 public:
  EventLoop();
  ~EventLoop();

  /// Runs until stop() is called.
  void run();
  void stop();
  /// This is the only call that another thread may make.
  void post(Callback callback);

  boost::asio::io_context& context() { return *context_; }

 private:
  std::unique_ptr<boost::asio::io_context> context_;
};

class Timer {
 public:
  Timer(EventLoop& loop, Callback on_expiry);
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer();

  /// Replaces any earlier setting.
  void set(Nanos delay);
  /// Leaves an earlier setting alone, unless this one is sooner.
  void set_at_latest(Nanos delay);
  void cancel();
  /// Returns Nanos::max() if it is not set.
  Nanos left() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Tells when a descriptor, which it does not own and must not outlive, is ready.
class Watch {
 public:
  Watch(EventLoop& loop, int fd, Callback on_ready);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  /// Each asks for one callback, which comes at once if the descriptor is ready already.
  void when_readable();
  void when_writable();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tessera::transport
