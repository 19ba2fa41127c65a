// A non-blocking socket, with or without TLS 1.3 under a pre-shared key.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <tessera/fd.hpp>

#include "core/config/keys.hpp"
#include "transport/crypto/crypto.hpp"
#include "transport/socket_closed.hpp"

namespace tessera::transport {

enum class Side : uint8_t { client, server };

/// The pre-shared keys and OpenSSL's settings. A client uses the first key. A server accepts any,
/// and the nodes' keys that follow from them.
class TlsContext {
 public:
  /// With no keys, connections are plain TCP.
  explicit TlsContext(std::vector<Key> keys);
  TlsContext(const TlsContext&) = delete;
  TlsContext& operator=(const TlsContext&) = delete;

  const std::vector<Key>& keys() const { return keys_; }
  /// For the handshakes to come. There must be keys if there were before.
  void set_keys(std::vector<Key> keys) { keys_ = std::move(keys); }
  /// Null without keys.
  const Tls* tls() const { return tls_.get(); }

 private:
  std::vector<Key> keys_;
  std::unique_ptr<Tls> tls_;
};

/// The key of a connection. It is proved once anything has been read. Without TLS all is empty.
struct KeyInUse {
  std::string site_key_id;
  std::optional<NodeIdentity> node;
};

/// Every call may throw SocketClosed. `tls_context` must outlive it.
class TlsSocket {
 public:
  TlsSocket(Fd socket, const TlsContext& tls_context, Side side);
  TlsSocket(const TlsSocket&) = delete;
  TlsSocket& operator=(const TlsSocket&) = delete;

  int fd() const { return socket_.get(); }
  const KeyInUse& key() const { return key_; }
  /// Whether the peer's first message was made with a key. It may still be a replay, until the
  /// handshake ends.
  bool has_shown_key() const { return stream_ && stream_->has_shown_key(); }

  /// Each returns 0 if it cannot go on now. Either does the TLS handshake first.
  size_t read(char* buffer, size_t size);
  size_t write(std::string_view bytes);

  /// Whether the last call that returned 0 waits for room to write, rather than for input.
  bool wants_to_write() const { return stream_ ? stream_->wants_to_write() : wants_to_write_; }
  /// Whether TLS holds decrypted input, which poll() on the socket does not show.
  bool has_buffered_input() const { return stream_ && stream_->has_buffered_input(); }

 private:
  size_t plain_outcome(ssize_t result, bool writing);

  Fd socket_;
  KeyInUse key_;
  std::unique_ptr<TlsStream> stream_;  // null without TLS
  bool wants_to_write_ = false;
};

}  // namespace tessera::transport
