// The worker. Only tesserad starts it.
#include <fcntl.h>

#include "apps/worker/worker.hpp"
#include "core/base/pack.hpp"
#include "core/supervisor/manners.hpp"
#include "core/supervisor/privileges.hpp"

int main() try {
  using namespace tessera;
  set_log_name("tesserad");
  if (fcntl(worker::channel_fd, F_GETFD) < 0) {
    log("tessera-worker is started by tesserad, and is not for running by hand");
    return 2;
  }
  ignore_stop_signals();
  Channel supervisor{Fd(worker::channel_fd)};
  const auto first = supervisor.await(1min);
  if (!first) return 1;
  const auto setup = std::get<worker::Setup>(unpack<worker::Order>(first->bytes));

  // Loaded while privileged, since the user may not be able to read them.
  std::list<Library> stores;
  for (const StoreConfig& store : setup.pipeline.stores) stores.emplace_back(store.path);
  drop_privileges(setup.user);
  worker::Worker(std::move(supervisor), setup, stores).run();
  return 0;
} catch (const std::exception& error) {
  tessera::log_line(error.what());
  return 1;
}
