#include "apps/cli/arguments.hpp"
#include "core/supervisor/manners.hpp"
#include "core/supervisor/supervisor.hpp"

int main(int argc, char** argv) {
  using namespace tessera;
  occupy_standard_descriptors();
  return cli::run("tesserad", argc, argv, [](const cli::Words& words) {
    const cli::Arguments arguments(
        {.usage = "tesserad [--config DIR]",
         .description = "Runs a Tessera node, relay or collector in the foreground.\n"
                        "SIGHUP reloads the configuration. SIGTERM flushes and exits.",
         .flags = {{"config", "DIR", "holds tesserad.json and plugins.d", default_config_dir}}},
        words);
    supervisor::Supervisor(arguments.text("config")).run();
    return 0;
  });
}
