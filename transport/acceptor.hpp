#pragma once

#include <list>

#include "core/base/log.hpp"
#include "core/supervisor/sockets.hpp"
#include "transport/event_loop.hpp"

namespace tessera::transport {

/// Takes connections from listening sockets, and pauses when descriptors or memory run out.
class Acceptor {
 public:
  /// It may throw a std::runtime_error, which is logged.
  using OnSocket = std::function<void(Fd socket, const Port& port)>;

  Acceptor(EventLoop& loop, std::vector<BoundPort> ports, OnSocket on_socket);

 private:
  struct Listener {
    Listener(Acceptor& acceptor, EventLoop& loop, BoundPort its_port);
    BoundPort bound;
    Watch watch;
  };

  void accept(Listener& listener);
  void watch_all();

  OnSocket on_socket_;
  std::list<Listener> listeners_;
  Timer pause_;
  LimitedLog log_;
};

}  // namespace tessera::transport
