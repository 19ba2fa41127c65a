// The libc functions that lead to the simulated GPUs. Any thread may call them, so a call that is
// not about a GPU touches nothing but atomics.
#undef _FORTIFY_SOURCE  // it would define open() and read() inline
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <string_view>

#include "tests/sim/next_function.hpp"
#include "tests/sim/stopped_clock.hpp"
#include "tests/sim/xe/machine.hpp"

namespace tessera::sim::xe {
namespace {

constexpr int most_descriptors = 4096;

/// Null until it is first needed, since these functions are called before any constructor has run.
std::atomic<Machine*> current;
std::atomic<Event*> events_by_fd[most_descriptors];
std::atomic<bool> was_event[most_descriptors];

bool is_tracked(long fd) {
  return fd >= 0 && fd < most_descriptors;
}

Event* event_at(long fd) {
  return is_tracked(fd) ? events_by_fd[fd].load() : nullptr;
}

template <class Result>
Result as_libc(Result result) {
  return result < 0 ? refuse(static_cast<int>(-result)) : result;
}

/// The GPU whose render node this is.
const Gpu* gpu_at(int fd) {
  char text[64];
  const ssize_t got = pread(fd, text, sizeof text, 0);
  const std::string_view content(text, got > 0 ? got : 0);
  if (!content.starts_with("simulated GPU ")) return nullptr;
  const Gpu* found = nullptr;
  for (const Gpu& gpu : machine().gpus) {
    if (content.ends_with(gpu.address + "\n")) found = &gpu;
  }
  return found;
}

int open_event(const perf_event_attr& attr, pid_t pid, int cpu, int group) {
  if (group != -1 && event_at(group) == nullptr) return refuse(EINVAL);
  const int fd = machine().open_event(attr, pid, cpu, event_at(group));
  if (is_tracked(fd)) {
    events_by_fd[fd] = &machine().events.back();
    was_event[fd] = true;
  }
  return as_libc(fd);
}

}  // namespace

Machine& machine() {
  if (current == nullptr) {
    auto* demo = new Machine;
    demo->gpus = {{"0000:03:00.0",
                   "xe",
                   first_type,
                   Shape::complete,
                   {{0, 0}, {1, 0, true}},
                   {{0, 0, 0}, {0, 1, 0}, {0, 4, 0}, {1, 2, 0}}},
                  {"0000:83:00.0",
                   "xe",
                   first_type + 1,
                   Shape::complete,
                   {{0, 0}, {2, 1}},
                   {{0, 1, 0}, {0, 4, 0}, {2, 1, 0}, {2, 4, 0}}}};
    current = demo;
  }
  return *current;
}

Machine& install() {
  for (auto& event : events_by_fd) event = nullptr;
  machine() = {};
  machine().now_ns = 1'000'000'000'000;
  return machine();
}

}  // namespace tessera::sim::xe

using namespace tessera::sim;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
extern "C" {

// Like libc's, this takes six arguments whatever the caller passed, which ASan must not mind.
[[gnu::no_sanitize_address]] long syscall(long number, ...) noexcept {
  long words[6];
  va_list rest;
  va_start(rest, number);
  for (long& word : words) word = va_arg(rest, long);
  va_end(rest);
  if (const auto* attr = reinterpret_cast<const perf_event_attr*>(words[0]);
      number == SYS_perf_event_open && attr->type >= xe::first_type) {
    return xe::open_event(*attr, static_cast<pid_t>(words[1]), static_cast<int>(words[2]),
                          static_cast<int>(words[3]));
  }
  // This is not a static variable, since a static's guard waits by calling this function.
  auto* const next = next_function<long(long, ...)>("syscall");
  return next(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

ssize_t read(int fd, void* buffer, size_t size) {
  if (xe::Event* event = xe::event_at(fd)) {
    return xe::as_libc(xe::machine().read_event(*event, buffer, size));
  }
  static auto* const next = next_function<ssize_t(int, void*, size_t)>("read");
  return next(fd, buffer, size);
}

int close(int fd) {
  if (xe::Event* event = xe::event_at(fd)) {
    xe::events_by_fd[fd] = nullptr;
    xe::machine().close_event(*event);
  }
  static auto* const next = next_function<int(int)>("close");
  const int result = next(fd);
  if (result != 0 && errno == EBADF && xe::is_tracked(fd) && xe::was_event[fd]) {
    ++xe::machine().violations;
  }
  return result;
}

int ioctl(int fd, unsigned long request, ...) noexcept {
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  if (xe::Event* event = xe::event_at(fd)) {
    return xe::as_libc(xe::machine().control_event(*event, request));
  }
  if (const xe::Gpu* gpu = _IOC_TYPE(request) == 'd' ? xe::gpu_at(fd) : nullptr) {
    return xe::as_libc(xe::machine().drm_request(*gpu, request, argument));
  }
  static auto* const next = next_function<int(int, unsigned long, ...)>("ioctl");
  return next(fd, request, argument);
}

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = open_mode(flags, rest);
  va_end(rest);
  if (xe::Machine* machine = xe::current;
      machine != nullptr && std::string_view(path).find("/dev/dri/") != std::string_view::npos) {
    ++machine->node_opens;
    if (machine->node_open_error != 0) return refuse(machine->node_open_error);
  }
  static auto* const next = next_function<int(const char*, int, ...)>("open");
  return next(path, flags, mode);
}

int clock_gettime(clockid_t clock, timespec* time) noexcept {
  const xe::Machine* machine = xe::current;
  return read_clock(clock, time, machine != nullptr ? machine->now_ns : std::nullopt);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
