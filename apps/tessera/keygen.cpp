#include "apps/tessera/commands.hpp"
#include "core/base/pasted_text.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "transport/key_derivation.hpp"

namespace tessera::cli {
namespace {

Key node_key(const Arguments& arguments) {
  const std::string node = arguments.parsed("node", [](const std::string& name) {
    check_producer(name);
    // security.revoked must be able to name it, in a host list.
    if (name != with_plain_blanks(name) || name != printable(name) ||
        name.find_first_of("[],*?; ") != std::string::npos)
      fail<UsageError>("'{}' is not the name of one node", name);
    return name;
  });
  const Key site_key = arguments.parsed("from", read_key);
  if (site_key.node)
    fail<UsageError>("--from: {} is a node's key, and not a site key", arguments.text("from"));
  const int64_t generation =
      arguments.has("generation") ? arguments.parsed("generation", parse_integer) : 1;
  if (generation < 1 || static_cast<uint64_t>(generation) > last_generation)
    fail<UsageError>("--generation must be from 1 to {}", last_generation);
  return transport::derive_node_key(site_key, node, generation);
}

}  // namespace

int keygen_command(const Words& words) {
  const Arguments arguments(
      {.usage = "tessera keygen FILE [--node NAME --from SITE_KEY]",
       .description =
           "Writes a new site key, or a key that can publish only as one node. Its mode is 0600.",
       .flags = {{"node", "NAME", "the node whose key it is"},
                 {"from", "SITE_KEY", "the file of the site key that its receivers have"},
                 {"generation", "N", "a higher one replaces a key that is revoked (default: 1)"}},
       .least_operands = 1,
       .most_operands = 1},
      words);
  const bool is_for_node =
      arguments.has("node") || arguments.has("from") || arguments.has("generation");
  write_key(arguments.operands()[0], is_for_node ? node_key(arguments) : random_site_key());
  return 0;
}

}  // namespace tessera::cli
