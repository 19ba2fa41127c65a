#include "stores/common/retention_clock.hpp"

#include <algorithm>
#include <cstdint>
#include <ctime>
#include <sstream>

namespace tessera::stores {
namespace {

using std::chrono::nanoseconds;

nanoseconds read_clock(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return std::chrono::seconds(now.tv_sec) + nanoseconds(now.tv_nsec);
}

}  // namespace

RetentionClock::RetentionClock(std::string_view saved, nanoseconds at_least) {
  const nanoseconds uptime = read_clock(CLOCK_BOOTTIME);
  nanoseconds reading = at_least;
  int64_t own = 0;
  int64_t boot = 0;
  int64_t wall = 0;
  std::istringstream fields{std::string(saved)};
  if (fields >> own >> boot >> wall && own >= 0 && own < INT64_MAX / 2 && boot >= 0 && wall >= 0) {
    // At least this much has passed, whether or not the machine was booted in between.
    const nanoseconds by_uptime = uptime.count() >= boot ? uptime - nanoseconds(boot) : uptime;
    // That is no bound if the data came from another machine.
    const nanoseconds by_wall = read_clock(CLOCK_REALTIME) - nanoseconds(wall);
    reading = std::max(reading, nanoseconds(own) + std::clamp(by_wall, nanoseconds(0), by_uptime));
  }
  offset_ = reading - uptime;
}

nanoseconds RetentionClock::now() const {
  return read_clock(CLOCK_BOOTTIME) + offset_;
}

std::string RetentionClock::save() const {
  const nanoseconds uptime = read_clock(CLOCK_BOOTTIME);
  return std::to_string((uptime + offset_).count()) + ' ' + std::to_string(uptime.count()) + ' ' +
         std::to_string(read_clock(CLOCK_REALTIME).count());
}

}  // namespace tessera::stores
