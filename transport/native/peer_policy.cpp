#include "transport/native/peer_policy.hpp"

#include <algorithm>

#include "core/base/format.hpp"
#include "transport/key_derivation.hpp"

namespace tessera::transport {

PeerPolicy::PeerPolicy(const SecurityConfig& security) {
  for (const Key& key : security.keys) site_key_ids_.push_back(site_key_id(key));
  for (const auto& [nodes, generation] : security.revoked)
    revoked_.emplace_back(HostList(nodes), generation);
}

std::string PeerPolicy::objection(const std::string& name, const KeyInUse& key) const {
  if (!site_key_ids_.empty() && std::ranges::count(site_key_ids_, key.site_key_id) == 0)
    return "its site key is no longer accepted";
  if (key.node && key.node->node != name)
    return fmt::format("it has the key of {}, and calls itself {}", key.node->node, name);
  if (is_revoked(name)) return name + " is revoked";
  for (const auto& [nodes, generation] : revoked_) {
    if (generation && key.node && key.node->generation <= *generation && nodes.contains(name))
      return fmt::format("the keys of {} are revoked up to generation {}", name, *generation);
  }
  return "";
}

bool PeerPolicy::is_revoked(const std::string& name) const {
  return std::ranges::any_of(revoked_, [&](const auto& entry) {
    const auto& [nodes, generation] = entry;
    return !generation && nodes.contains(name);
  });
}

}  // namespace tessera::transport
