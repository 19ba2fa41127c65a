#include "tests/samplers/node/clock_shift.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

namespace tessera::test {
namespace {

time_t awake = 0;
time_t asleep = 0;

}  // namespace

void pass_awake(int seconds) {
  awake += seconds;
}

void pass_asleep(int seconds) {
  asleep += seconds;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved
extern "C" int clock_gettime(clockid_t clock, timespec* now) noexcept {
  if (syscall(SYS_clock_gettime, clock, now) != 0) return -1;
  if (clock == CLOCK_MONOTONIC) now->tv_sec += awake;
  if (clock == CLOCK_BOOTTIME) now->tv_sec += awake + asleep;
  return 0;
}

}  // namespace tessera::test
