#include "transport/buffered_socket.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

namespace tessera::transport {
namespace {

constexpr size_t kept_capacity = 16 << 10;

const TlsContext& without_tls() {
  static const TlsContext plain({});
  return plain;
}

/// These protocols have no heartbeat, so the kernel looks for a peer that has vanished.
void keep_alive(int socket) {
  const auto set = [socket](int level, int option, int value) {
    setsockopt(socket, level, option, &value, sizeof value);
  };
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 60);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set(IPPROTO_TCP, TCP_KEEPCNT, 3);
}

void release_if_idle(std::string& buffer) {
  if (buffer.empty() && buffer.capacity() > kept_capacity) buffer.shrink_to_fit();
}

}  // namespace

BufferedSocket::BufferedSocket(EventLoop& loop, Fd socket, Owner& owner)
    : owner_(owner),
      socket_(std::move(socket), without_tls(), Side::server),
      watch_(loop, socket_.fd(), [this] { on_ready(); }),
      soon_(loop, [this] { on_ready(); }) {
  keep_alive(socket_.fd());
  watch_.when_readable();
}

std::string& BufferedSocket::output() {
  if (!exchanging_ && unsent() == 0) soon_.set_at_latest(0ns);
  return output_;
}

void BufferedSocket::abort(std::string cause) {
  if (abort_cause_.empty()) abort_cause_ = std::move(cause);
  soon_.set_at_latest(0ns);
}

void BufferedSocket::on_ready() try {
  exchanging_ = true;
  exchange();
  exchanging_ = false;
} catch (const std::runtime_error& cause) {
  // The output may hold a last error message for the peer. That is short, so one try will do.
  send(fd(), output_.data() + written_, unsent(), MSG_DONTWAIT | MSG_NOSIGNAL);
  owner_.closed(cause.what());
}

void BufferedSocket::exchange() {
  if (!abort_cause_.empty()) throw SocketClosed(abort_cause_);
  bool keeping_up = deliver();
  if (keeping_up) {
    char buffer[64 << 10];
    input_.append(buffer, socket_.read(buffer, sizeof buffer));
    keeping_up = deliver();
  }
  write();
  if (keeping_up) watch_.when_readable();
  if (!keeping_up || unsent() > 0) watch_.when_writable();
}

bool BufferedSocket::deliver() {
  std::string_view rest = input_;
  while (!rest.empty() && unsent() < high_water) {
    const size_t taken = owner_.received(rest);
    if (taken == 0) break;
    rest.remove_prefix(taken);
  }
  input_.erase(0, input_.size() - rest.size());
  release_if_idle(input_);
  return unsent() < high_water;
}

void BufferedSocket::write() {
  if (unsent() == 0) return;
  written_ += socket_.write(std::string_view(output_).substr(written_));
  if (written_ < unsent()) return;
  output_.erase(0, std::exchange(written_, 0));
  if (!output_.empty()) return;
  owner_.drained();
  release_if_idle(output_);
}

}  // namespace tessera::transport
