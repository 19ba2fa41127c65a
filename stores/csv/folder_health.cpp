#include "stores/csv/folder_health.hpp"

#include "stores/common/file_system.hpp"

namespace tessera::stores {

using namespace std::chrono_literals;

void FolderHealth::report_loss(std::string message) {
  loss_ = std::move(message);
  loss_ends_ = Clock::now() + 1h;
}

StoreHealth FolderHealth::measure(const std::string& directory) {
  const Clock::time_point now = Clock::now();
  // On a parallel file system, asking for the free space costs a call to each server.
  if (now >= next_forecast_) {
    next_forecast_ = now + 2s;
    forecast_.observe(now.time_since_epoch(), written_);
    const std::optional<int64_t> room = free_bytes(directory);
    full_in_ = room ? forecast_.full_in(*room) : std::nullopt;
  }
  return {.problem = now < loss_ends_ ? loss_ : "", .full_in = full_in_};
}

}  // namespace tessera::stores
