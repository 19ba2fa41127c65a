// What the transport takes from OpenSSL. Merely linking OpenSSL costs a process a megabyte, so the
// worker has it in a module, which it loads only if it needs it. Other programs link it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace tessera::transport {

struct PreSharedKey {
  std::string identity;
  std::string secret;
};

/// One end of a TLS 1.3 connection, on a non-blocking socket that it does not own.
class TlsStream {
 public:
  virtual ~TlsStream() = default;

  /// Each does the handshake first, and returns 0 if it cannot go on now. They throw SocketClosed.
  virtual size_t read(char* buffer, size_t size) = 0;
  virtual size_t write(std::string_view bytes) = 0;

  /// These are as in TlsSocket.
  virtual bool wants_to_write() const = 0;
  virtual bool has_buffered_input() const = 0;
  virtual bool has_shown_key() const = 0;
};

/// The settings that connections share. It must outlive them.
class Tls {
 public:
  /// Gives the secret for an identity that a client offers, if there is one.
  using FindSecret = std::function<std::optional<std::string>(std::string_view identity)>;

  virtual ~Tls() = default;

  virtual std::unique_ptr<TlsStream> connect(int socket, PreSharedKey key) const = 0;
  virtual std::unique_ptr<TlsStream> accept(int socket, FindSecret find_secret) const = 0;
};

/// Digests and keys are raw bytes.
class Crypto {
 public:
  virtual ~Crypto() = default;

  virtual std::string sha224(std::string_view bytes) const = 0;
  virtual std::string sha256(std::string_view bytes) const = 0;
  virtual std::string hmac_sha256(std::string_view key, std::string_view bytes) const = 0;
  /// 32 bytes, with no salt.
  virtual std::string hkdf_sha256(std::string_view key, std::string_view info) const = 0;
  /// Its time does not depend on where they differ.
  virtual bool are_equal(std::string_view left, std::string_view right) const = 0;
  virtual std::string base64(std::string_view bytes) const = 0;
  virtual std::unique_ptr<Tls> make_tls() const = 0;
};

const Crypto& crypto();

}  // namespace tessera::transport

/// The module's only symbol. It returns the module's own crypto().
extern "C" [[gnu::visibility("default")]] const tessera::transport::Crypto* tessera_crypto();
