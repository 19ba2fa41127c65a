// Steps the wall clock of the processes that preload it, by the nanoseconds in the first eight
// bytes of the file $WALL_STEP_FILE. A test may not set the machine's own clock.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <ctime>

namespace {

const volatile int64_t* shift = nullptr;

[[gnu::constructor]] void map_shift() {
  const char* path = getenv("WALL_STEP_FILE");
  const int fd = path != nullptr ? open(path, O_RDONLY) : -1;
  if (fd < 0) abort();
  shift = static_cast<int64_t*>(mmap(nullptr, sizeof(int64_t), PROT_READ, MAP_SHARED, fd, 0));
  close(fd);
}

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved
extern "C" int clock_gettime(clockid_t clock, timespec* time) {
  const auto result = static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  if (result != 0 || clock != CLOCK_REALTIME || shift == nullptr) return result;
  constexpr int64_t second = 1'000'000'000;
  const int64_t shifted = time->tv_sec * second + time->tv_nsec + *shift;
  *time = {shifted / second, shifted % second};
  return 0;
}
