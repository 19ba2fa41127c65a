#pragma once

#include "core/config/host_list.hpp"
#include "transport/tls_socket.hpp"

namespace tessera::transport {

/// Says which peers may be connected, by the keys and the revocations that hold now.
class PeerPolicy {
 public:
  explicit PeerPolicy(const SecurityConfig& security);

  /// Why a peer that has this name and this key is shut out. Empty if it is not.
  std::string objection(const std::string& name, const KeyInUse& key) const;
  /// Whether the node is shut out, whatever key it has.
  bool is_revoked(const std::string& name) const;

 private:
  std::vector<std::string> site_key_ids_;
  std::vector<std::pair<HostList, std::optional<uint64_t>>> revoked_;
};

}  // namespace tessera::transport
