// The plugin host. Only tesserad and `tessera check` start it.
#include <fcntl.h>

#include <string_view>

#include "core/base/log.hpp"
#include "core/base/resource_limits.hpp"
#include "core/host/host.hpp"
#include "core/plugin/description.hpp"
#include "core/supervisor/process_setup.hpp"

int main(int argc, char** argv) try {
  using namespace tessera;
  set_log_name("tesserad");
  if (argc < 2 || fcntl(first_inherited_fd, F_GETFD) < 0) {
    log("tessera-host is started by tesserad, and is not for running by hand");
    return 2;
  }
  ignore_stop_signals();
  if (argc == 4 && std::string_view(argv[1]) == "--describe") {
    answer_description(argv[2], argv[3]);
  } else {
    yield_memory_to_jobs();
    host::Host().run();
  }
  return 0;
} catch (const std::exception& error) {
  tessera::log("plugin host: {}", tessera::explain_with_limits(error));
  return 1;
}
