#include "transport/key_derivation.hpp"

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "transport/crypto/crypto.hpp"

namespace tessera::transport {

std::string site_key_id(const Key& key) {
  if (key.node) return key.node->site_key_id;
  std::string id;
  for (const unsigned char byte :
       crypto().hmac_sha256(key.secret, "tessera key identity").substr(0, 8))
    id += fmt::format("{:02x}", byte);
  return id;
}

Key derive_node_key(const Key& site_key, const std::string& node, uint64_t generation) {
  const std::string info = fmt::format("tessera node key/{}/{}", generation, node);
  return {crypto().hkdf_sha256(site_key.secret, info),
          NodeIdentity{site_key_id(site_key), node, generation}};
}

std::string tls_identity(const Key& key) {
  return "tessera-" + site_key_id(key) +
         (key.node ? fmt::format("/{}/{}", key.node->generation, key.node->node) : "");
}

/// It is derived, so that the key itself is put to one use only.
std::string tls_secret(const Key& key) {
  return crypto().hmac_sha256(key.secret, "tessera tls psk");
}

std::optional<Key> find_key(const std::vector<Key>& keys, std::string_view identity) {
  constexpr size_t longest = 320;
  for (const Key& key : keys) {
    const std::string own = tls_identity(key);
    if (identity == own) return key;
    if (key.node || identity.size() > longest || !identity.starts_with(own + "/")) continue;
    const std::string_view rest = identity.substr(own.size() + 1);
    const size_t slash = rest.find('/');
    const std::optional<uint64_t> generation = to_number(rest.substr(0, slash));
    if (generation && slash != std::string_view::npos)
      return derive_node_key(key, std::string(rest.substr(slash + 1)), *generation);
  }
  return std::nullopt;
}

}  // namespace tessera::transport
