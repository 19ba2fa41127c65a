#include "transport/acceptor.hpp"

#include <sys/socket.h>

namespace tessera::transport {
namespace {

constexpr size_t accepts_a_turn = 32;

}  // namespace

Acceptor::Listener::Listener(Acceptor& acceptor, EventLoop& loop, BoundPort its_port)
    : bound(std::move(its_port)),
      watch(loop, bound.socket.get(), [this, &acceptor] { acceptor.accept(*this); }) {}

Acceptor::Acceptor(EventLoop& loop, std::vector<BoundPort> ports, OnSocket on_socket)
    : on_socket_(std::move(on_socket)), pause_(loop, [this] { watch_all(); }) {
  for (BoundPort& port : ports) listeners_.emplace_back(*this, loop, std::move(port));
  watch_all();
}

void Acceptor::watch_all() {
  for (Listener& listener : listeners_) listener.watch.when_readable();
}

void Acceptor::accept(Listener& listener) try {
  for (size_t count = 0; count < accepts_a_turn; ++count) {
    Fd socket(accept4(listener.bound.socket.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket && (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED)) break;
    if (!socket) throw_errno("cannot accept a connection");
    on_socket_(std::move(socket), listener.bound.port);
  }
  listener.watch.when_readable();
} catch (const std::runtime_error& error) {
  log_(error.what());
  pause_.set(100ms);
}

}  // namespace tessera::transport
