#include "stores/csv/folder_health.hpp"

#include <utility>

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
    const DiskForecast& forecast = forecasts_.observe_growth("csv", std::exchange(written_, 0));
    const std::optional<int64_t> room = free_bytes(directory);
    full_in_ = room ? forecast.full_in(*room) : std::nullopt;
  }
  return {.problem = now < loss_ends_ ? loss_ : "", .full_in = full_in_};
}

}  // namespace tessera::stores
