#include "apps/tessera/commands.hpp"
#include "core/config/site_key.hpp"

namespace tessera::cli {

int keygen_command(const Words& words) {
  const Arguments arguments(
      {.usage = "tessera keygen FILE",
       .description = "Writes a new site key, with mode 0600. Every daemon of a site gets a copy.",
       .least_operands = 1,
       .most_operands = 1},
      words);
  write_new_key(arguments.operands()[0]);
  return 0;
}

}  // namespace tessera::cli
