// The libc calls that a Machine answers. Everything else passes through.
#undef _FORTIFY_SOURCE  // it would define read() inline
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>

#include "tests/sim/perf/machine.hpp"
#include "tests/sim/perf/real_call.hpp"

using namespace tessera::test::perf_sim;

namespace {

Event* event_of(int fd) {
  return Machine::current() != nullptr ? Machine::current()->find(fd) : nullptr;
}

template <class Result>
Result with_errno(Result result) {
  if (result >= 0) return result;
  errno = static_cast<int>(-result);
  return -1;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
extern "C" {

long syscall(long number, ...) noexcept {
  va_list list;
  va_start(list, number);
  const SyscallArguments words = syscall_arguments(list);
  va_end(list);
  Machine* machine = Machine::current();
  if (machine == nullptr || number != SYS_perf_event_open) return real_syscall(number, words);
  return with_errno(machine->open(*reinterpret_cast<const perf_event_attr*>(words[0]),
                                  static_cast<pid_t>(words[1]), static_cast<int>(words[2]),
                                  static_cast<int>(words[3]), words[4]));
}

ssize_t read(int fd, void* buffer, size_t size) {
  static auto* const call = real<ssize_t(int, void*, size_t)>("read");
  const Event* event = event_of(fd);
  if (event == nullptr) return call(fd, buffer, size);
  return with_errno(Machine::current()->read(*event, buffer, size));
}

int ioctl(int fd, unsigned long request, ...) noexcept {
  static auto* const call = real<int(int, unsigned long, ...)>("ioctl");
  va_list list;
  va_start(list, request);
  void* argument = va_arg(list, void*);
  va_end(list);
  Event* event = event_of(fd);
  if (event == nullptr) return call(fd, request, argument);
  return with_errno(Machine::current()->control(*event, request));
}

int close(int fd) {
  static auto* const call = real<int(int)>("close");
  if (Event* event = event_of(fd)) Machine::current()->close(*event);
  return call(fd);
}

void* mmap(void* hint, size_t size, int protection, int flags, int fd, off_t offset) noexcept {
  static auto* const call = real<void*(void*, size_t, int, int, int, off_t)>("mmap");
  Event* event = event_of(fd);
  if (event == nullptr) return call(hint, size, protection, flags, fd, offset);
  if (with_errno(Machine::current()->check_mapping(*event, size)) < 0) return MAP_FAILED;
  void* address = call(hint, size, protection, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (address != MAP_FAILED) Machine::current()->map(*event, address, size);
  return address;
}

int munmap(void* address, size_t size) noexcept {
  static auto* const call = real<int(void*, size_t)>("munmap");
  if (Machine::current() != nullptr) Machine::current()->unmap(address);
  return call(address, size);
}

long sysconf(int name) noexcept {
  static auto* const call = real<long(int)>("sysconf");
  const Machine* machine = Machine::current();
  return machine != nullptr && name == _SC_PAGESIZE ? machine->page_size : call(name);
}

int clock_gettime(clockid_t clock, timespec* time) noexcept {
  static auto* const call = real<int(clockid_t, timespec*)>("clock_gettime");
  const Machine* machine = Machine::current();
  if (machine == nullptr || (clock != CLOCK_MONOTONIC && clock != CLOCK_BOOTTIME)) {
    return call(clock, time);
  }
  const int64_t now = machine->clock_ns(clock == CLOCK_BOOTTIME);
  *time = {now / 1'000'000'000, now % 1'000'000'000};
  return 0;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
