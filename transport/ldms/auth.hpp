#pragma once

#include <memory>

#include "transport/ldms/settings.hpp"
#include "transport/tls_socket.hpp"

namespace tessera::ldms {

/// Who a peer is. Without munge, every peer counts as root.
struct Identity {
  uint32_t uid = 0;
  uint32_t gid = 0;
};

/// One side of an exchange in which each side checks the other.
///
/// A listener proves nothing until the caller has, so it cannot be used to answer for a third
/// party.
class Authenticator {
 public:
  using Tokens = std::vector<std::string>;

  /// `auth` must outlive it.
  static std::unique_ptr<Authenticator> make(const Auth& auth, transport::Side side, int socket);
  virtual ~Authenticator() = default;

  /// Each returns what to send, and throws if the peer is not to be trusted.
  virtual Tokens begin() = 0;
  virtual Tokens take(std::string_view token) = 0;

  /// Returns nothing until both sides have authenticated.
  virtual std::optional<Identity> peer() const = 0;
};

/// The answer to a challenge of the method ovis.
std::string ovis_response(uint64_t challenge, const std::string& secret);

}  // namespace tessera::ldms
