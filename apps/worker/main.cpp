// The worker. Only tesserad starts it.
#include <fcntl.h>

#include "apps/worker/worker.hpp"
#include "core/base/installation.hpp"
#include "core/base/pack.hpp"
#include "core/base/resource_limits.hpp"
#include "core/supervisor/privileges.hpp"
#include "core/supervisor/process_setup.hpp"
#include "core/supervisor/worker_checks.hpp"

int main(int argc, char** argv) try {
  using namespace tessera;
  set_log_name("tesserad");
  if (fcntl(worker::channel_fd, F_GETFD) < 0) {
    log("tessera-worker is started by tesserad, and is not for running by hand");
    return 2;
  }
  ignore_stop_signals();
  if (argc == 2 && std::string_view(argv[1]) == "--check") {
    answer_worker_check();
    return 0;
  }
  // The worker gets a copy, so that the original can still report a failure below.
  Channel supervisor{Fd(fcntl(worker::channel_fd, F_DUPFD_CLOEXEC, 0))};
  const auto first = supervisor.await(1min);
  if (!first) return 1;
  worker::Setup setup;
  try {
    setup = std::get<worker::Setup>(unpack<worker::Order>(first->bytes));
  } catch (const std::exception&) {
    log_line(another_release);
    return 1;
  }

  // Modules are loaded before privileges are dropped, since the user may not be able to read them.
  if (!setup.pipeline.security.keys.empty() || !setup.pipeline.ldms.empty()) transport::crypto();
  pipeline::StoreLibraries stores;
  pipeline::load_libraries(setup.pipeline.stores, stores);
  drop_privileges(setup.user);
  worker::Worker(std::move(supervisor), setup, std::move(stores)).run();
  return 0;
} catch (const std::exception& error) {
  using namespace tessera;
  const worker::Failure failure{explain_with_limits(error).substr(0, 1024)};
  Channel(Fd(worker::channel_fd)).send(pack(worker::Report(failure)));
  return 1;
}
