#include "transport/ldms/auth.hpp"

#include <netinet/in.h>

#include <set>

#include "core/base/random.hpp"
#include "transport/crypto/crypto.hpp"
#include "transport/ldms/protocol.hpp"
#include "transport/munge/munge.hpp"

namespace tessera::ldms {
namespace {

using transport::Side;

class NoAuth final : public Authenticator {
 public:
  Tokens begin() override { return {}; }
  Tokens take(std::string_view /*token*/) override { return {}; }
  std::optional<Identity> peer() const override { return Identity(); }
};

class Ovis final : public Authenticator {
 public:
  Ovis(const std::string& secret, Side side) : secret_(secret), side_(side) {
    outstanding().insert(our_challenge_);
  }
  Ovis(const Ovis&) = delete;
  Ovis& operator=(const Ovis&) = delete;
  ~Ovis() override { outstanding().erase(our_challenge_); }

  Tokens begin() override {
    std::string token;
    put_word(token, challenge_kind);
    put_big<uint64_t>(token, our_challenge_);
    return {token};
  }

  Tokens take(std::string_view token) override {
    ByteReader input(token);
    const auto kind = input.word<uint32_t>();
    if (kind == challenge_kind && !their_challenge_) {
      their_challenge_ = take_big<uint64_t>(input);
      // Both directions use one formula, so the answer would let the peer in as ourselves.
      if (outstanding().contains(*their_challenge_))
        fail("ovis: the peer sent back a challenge of ours");
    } else if (kind == response_kind && !verified_) {
      verified_ = transport::crypto().are_equal(up_to_nul(input.rest()),
                                                ovis_response(our_challenge_, secret_));
      if (!verified_) fail("ovis: the peer has another secret");
    } else {
      fail("ovis: the peer spoke out of turn");
    }
    if (answered_ || !their_challenge_ || (side_ == Side::server && !verified_)) return {};
    answered_ = true;
    std::string answer;
    put_word(answer, response_kind);
    return {answer + ovis_response(*their_challenge_, secret_) + '\0'};
  }

  std::optional<Identity> peer() const override {
    return verified_ && answered_ ? std::optional(Identity()) : std::nullopt;
  }

 private:
  static constexpr uint32_t challenge_kind = 1;  // little-endian
  static constexpr uint32_t response_kind = 2;

  /// Returns the unanswered challenges of all of this process's connections, which one thread
  /// serves.
  static std::set<uint64_t>& outstanding() {
    static std::set<uint64_t> challenges;
    return challenges;
  }

  const std::string& secret_;
  Side side_;
  uint64_t our_challenge_ = random_u64();
  std::optional<uint64_t> their_challenge_;
  bool verified_ = false;
  bool answered_ = false;
};

/// One end of a socket as a credential's payload has it: the kernel's structure, and that of IPv4
/// for an address that is only mapped into IPv6.
std::string address_payload(int socket, int (*get_name)(int, sockaddr*, socklen_t*)) {
  sockaddr_in6 address{};
  socklen_t size = sizeof address;
  if (get_name(socket, reinterpret_cast<sockaddr*>(&address), &size) != 0) {
    throw_errno("munge: cannot get the connection's address");
  }
  if (address.sin6_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&address.sin6_addr)) {
    const sockaddr_in plain{AF_INET, address.sin6_port, {address.sin6_addr.s6_addr32[3]}};
    return {reinterpret_cast<const char*>(&plain), sizeof plain};
  }
  return {reinterpret_cast<const char*>(&address), size};
}

/// The port and the address, without the parts that differ from one machine to another.
std::string essence(std::string_view payload) {
  if (payload.size() == sizeof(sockaddr_in)) return std::string(payload.substr(0, 8));
  if (payload.size() != sizeof(sockaddr_in6)) return "";
  return std::string(payload.substr(0, 4)).append(payload.substr(8, 16));
}

class Munge final : public Authenticator {
 public:
  Munge(const std::string& munged, Side side, int socket)
      : munged_(munged), side_(side), socket_(socket) {}

  Tokens begin() override { return side_ == Side::client ? credential() : Tokens(); }

  Tokens take(std::string_view token) override {
    const munge::Claim claim = munge::decode(munged_, std::string(up_to_nul(token)));
    // Otherwise whoever is given a credential, ours included, could pass it on as its own.
    if (essence(claim.payload) != essence(address_payload(socket_, getpeername))) {
      fail("munge: the credential was made for another connection, or an address was translated");
    }
    peer_ = {claim.uid, claim.gid};
    return side_ == Side::server ? credential() : Tokens();
  }

  std::optional<Identity> peer() const override { return peer_; }

 private:
  Tokens credential() const {
    return {munge::encode(munged_, address_payload(socket_, getsockname)) + '\0'};
  }

  const std::string& munged_;
  Side side_;
  int socket_;
  std::optional<Identity> peer_;
};

}  // namespace

std::unique_ptr<Authenticator> Authenticator::make(const Auth& auth, Side side, int socket) {
  if (auth.method == "none") return std::make_unique<NoAuth>();
  if (auth.method == "ovis") return std::make_unique<Ovis>(auth.secret, side);
  return std::make_unique<Munge>(auth.munge_socket, side, socket);
}

std::string ovis_response(uint64_t challenge, const std::string& secret) {
  const std::string hash = transport::crypto().sha224(std::to_string(challenge) + secret);
  std::string digits;
  for (const unsigned char byte : hash) digits += fmt::format("{:02x}", byte);
  return digits;
}

}  // namespace tessera::ldms
