#include "transport/tls_socket.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cstring>

#include "transport/key_derivation.hpp"

namespace tessera::transport {

TlsContext::TlsContext(std::vector<Key> keys)
    : keys_(std::move(keys)), tls_(keys_.empty() ? nullptr : crypto().make_tls()) {}

TlsSocket::TlsSocket(Fd socket, const TlsContext& tls_context, Side side)
    : socket_(std::move(socket)) {
  const int on = 1;
  setsockopt(fd(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  fcntl(fd(), F_SETFL, O_NONBLOCK);
  const Tls* tls = tls_context.tls();
  if (tls == nullptr) return;

  if (side == Side::client) {
    const Key& key = tls_context.keys().front();
    key_ = {site_key_id(key), key.node};
    stream_ = tls->connect(fd(), {tls_identity(key), tls_secret(key)});
    return;
  }
  stream_ = tls->accept(fd(), [this, &tls_context](std::string_view identity) {
    const std::optional<Key> key = find_key(tls_context.keys(), identity);
    key_ = key ? KeyInUse{site_key_id(*key), key->node} : KeyInUse();
    return key ? std::optional(tls_secret(*key)) : std::nullopt;
  });
}

size_t TlsSocket::read(char* buffer, size_t size) {
  return stream_ ? stream_->read(buffer, size) : plain_outcome(recv(fd(), buffer, size, 0), false);
}

size_t TlsSocket::write(std::string_view bytes) {
  if (stream_) return stream_->write(bytes);
  return plain_outcome(send(fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL), true);
}

size_t TlsSocket::plain_outcome(ssize_t result, bool writing) {
  if (result > 0) return result;
  if (result == 0) throw SocketClosed("the peer closed the connection");
  if (errno != EAGAIN && errno != EINTR) throw SocketClosed(strerror(errno));
  wants_to_write_ = writing;
  return 0;
}

}  // namespace tessera::transport
