// TLS 1.3 under a pre-shared key. OpenSSL works on the socket itself: Asio's own TLS stream keeps
// some 70 KiB of buffers for every connection.
#include "transport/crypto/openssl_tls.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <cstring>

#include "transport/socket_closed.hpp"

namespace tessera::transport {
namespace {

constexpr const char* cipher_name = "TLS_AES_128_GCM_SHA256";
constexpr unsigned char cipher_code[] = {0x13, 0x01};

SSL_SESSION* session_for(SSL* tls, const std::string& secret) {
  std::unique_ptr<SSL_SESSION, void (*)(SSL_SESSION*)> session(SSL_SESSION_new(), SSL_SESSION_free);
  const bool made =
      session &&
      SSL_SESSION_set1_master_key(
          session.get(), reinterpret_cast<const unsigned char*>(secret.data()), secret.size()) &&
      SSL_SESSION_set_cipher(session.get(), SSL_CIPHER_find(tls, cipher_code)) &&
      SSL_SESSION_set_protocol_version(session.get(), TLS1_3_VERSION);
  return made ? session.release() : nullptr;
}

class Stream final : public TlsStream {
 public:
  Stream(SSL_CTX* context, int socket, PreSharedKey key) : Stream(context, socket) {
    key_ = std::move(key);
    SSL_set_connect_state(tls_.get());
    SSL_set_verify(tls_.get(), SSL_VERIFY_PEER, nullptr);
  }

  Stream(SSL_CTX* context, int socket, Tls::FindSecret find_secret) : Stream(context, socket) {
    find_secret_ = std::move(find_secret);
    SSL_set_accept_state(tls_.get());
    SSL_set_mode(tls_.get(), SSL_MODE_RELEASE_BUFFERS);  // most connections are idle
  }

  size_t read(char* buffer, size_t size) override {
    return handshake() ? outcome(SSL_read(tls_.get(), buffer, static_cast<int>(size))) : 0;
  }

  size_t write(std::string_view bytes) override {
    if (!handshake()) return 0;
    return outcome(SSL_write(tls_.get(), bytes.data(), static_cast<int>(bytes.size())));
  }

  bool wants_to_write() const override { return wants_to_write_; }
  bool has_buffered_input() const override { return SSL_pending(tls_.get()) > 0; }
  bool has_shown_key() const override { return SSL_session_reused(tls_.get()) == 1; }

  static int offer_key(SSL* tls, const EVP_MD* /*digest*/, const unsigned char** identity,
                       size_t* size, SSL_SESSION** session) {
    const PreSharedKey& key = of(tls).key_;
    *identity = reinterpret_cast<const unsigned char*>(key.identity.data());
    *size = key.identity.size();
    *session = session_for(tls, key.secret);
    return *session != nullptr ? 1 : 0;
  }

  /// OpenSSL asks about each identity that the client offers, until one gets a session. It then
  /// checks the client's proof of that key alone, and ends the handshake if that is wrong.
  static int look_up_key(SSL* tls, const unsigned char* identity, size_t size,
                         SSL_SESSION** session) try {
    const auto secret = of(tls).find_secret_({reinterpret_cast<const char*>(identity), size});
    *session = secret ? session_for(tls, *secret) : nullptr;
    return 1;
  } catch (const std::exception&) {
    return 0;
  }

 private:
  Stream(SSL_CTX* context, int socket) : tls_(SSL_new(context), SSL_free) {
    if (!tls_ || SSL_set_fd(tls_.get(), socket) != 1)
      throw SocketClosed("OpenSSL is out of memory");
    SSL_set_app_data(tls_.get(), this);
  }

  static const Stream& of(SSL* tls) { return *static_cast<const Stream*>(SSL_get_app_data(tls)); }

  bool handshake() {
    if (is_authenticated_) return true;
    if (outcome(SSL_do_handshake(tls_.get())) == 0) return false;
    if (!has_shown_key()) throw SocketClosed("the peer did not prove the site key");
    return is_authenticated_ = true;
  }

  size_t outcome(int result) {
    if (result > 0) return result;
    const int system_error = errno;
    const int kind = SSL_get_error(tls_.get(), result);
    wants_to_write_ = kind == SSL_ERROR_WANT_WRITE;
    if (wants_to_write_ || kind == SSL_ERROR_WANT_READ) return 0;

    const char* reason = ERR_reason_error_string(ERR_peek_error());
    std::string cause = reason != nullptr ? reason : "";
    ERR_clear_error();
    if (kind == SSL_ERROR_SYSCALL && system_error != 0) cause = strerror(system_error);
    if (cause.empty() || cause.starts_with("unexpected eof"))
      cause = "the peer closed the connection";
    if (is_authenticated_) throw SocketClosed(cause);
    throw SocketClosed("the TLS handshake failed (" + cause +
                       "); do both ends have the same site key?");
  }

  PreSharedKey key_;             // a client's
  Tls::FindSecret find_secret_;  // a server's
  std::unique_ptr<SSL, void (*)(SSL*)> tls_;
  bool is_authenticated_ = false;
  bool wants_to_write_ = false;
};

class Context final : public Tls {
 public:
  Context() {
    SSL_CTX* context = context_.get();
    if (context == nullptr || SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) != 1 ||
        SSL_CTX_set_ciphersuites(context, cipher_name) != 1) {
      throw std::runtime_error(std::string("OpenSSL does not offer TLS 1.3 with ") + cipher_name);
    }
    // Some systems prefer a group that takes seven times as long. In FIPS mode there is no X25519.
    if (SSL_CTX_set1_groups_list(context, "X25519:P-256") != 1 &&
        SSL_CTX_set1_groups_list(context, "P-256") != 1)
      throw std::runtime_error("OpenSSL offers neither X25519 nor P-256");
    ERR_clear_error();
    SSL_CTX_set_psk_use_session_callback(context, Stream::offer_key);
    SSL_CTX_set_psk_find_session_callback(context, Stream::look_up_key);
    // No certificate is held or trusted, and no ticket issued, so the key is the only way in.
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  }

  std::unique_ptr<TlsStream> connect(int socket, PreSharedKey key) const override {
    return std::make_unique<Stream>(context_.get(), socket, std::move(key));
  }

  std::unique_ptr<TlsStream> accept(int socket, FindSecret find_secret) const override {
    return std::make_unique<Stream>(context_.get(), socket, std::move(find_secret));
  }

 private:
  std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context_{SSL_CTX_new(TLS_method()), SSL_CTX_free};
};

}  // namespace

std::unique_ptr<Tls> make_openssl_tls() {
  return std::make_unique<Context>();
}

}  // namespace tessera::transport
