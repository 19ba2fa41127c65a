#include "tests/stores/sqlite/fake_machine.hpp"

#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <ctime>

#include "tests/sim/next_function.hpp"

namespace {

using std::chrono::nanoseconds;

struct Changes {
  nanoseconds wall{};
  nanoseconds monotonic{};
  nanoseconds boot{};
  uint32_t file_system = 0;
};

Changes changes;

nanoseconds to_nanoseconds(const timespec& time) {
  return std::chrono::seconds(time.tv_sec) + nanoseconds(time.tv_nsec);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved
extern "C" int clock_gettime(clockid_t clock, timespec* time) {
  const auto result = static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  if (result != 0) return result;
  nanoseconds now = to_nanoseconds(*time);
  if (clock == CLOCK_REALTIME) now += changes.wall;
  if (clock == CLOCK_MONOTONIC) now += changes.monotonic;
  if (clock == CLOCK_BOOTTIME) now += changes.boot;
  *time = {now.count() / 1'000'000'000, now.count() % 1'000'000'000};
  return 0;
}

extern "C" int statfs(const char* path, struct statfs* status) {
  static auto* const next = tessera::sim::next_function<int(const char*, struct statfs*)>("statfs");
  const int result = next(path, status);
  if (result == 0 && changes.file_system != 0) status->f_type = changes.file_system;
  return result;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace tessera::test {

FakeMachine::~FakeMachine() {
  changes = {};
}

void FakeMachine::pass(nanoseconds time) {
  changes.wall += time;
  changes.monotonic += time;
  changes.boot += time;
}

void FakeMachine::step_wall(nanoseconds step) {
  changes.wall += step;
}

void FakeMachine::reboot() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  changes.boot -= to_nanoseconds(now);
}

void FakeMachine::set_file_system(uint32_t type) {
  changes.file_system = type;
}

}  // namespace tessera::test
