#undef _FORTIFY_SOURCE  // it would define open() inline
#include "tests/support/call_counter.hpp"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>

namespace tessera::test {
namespace {

CallCounts private_counts;
CallCounts* counts = &private_counts;

void count_allocation() {
  __atomic_add_fetch(&counts->allocations, 1, __ATOMIC_RELAXED);
}

template <class Function, class... Args>
auto count_open(const char* name, Args... args) {
  __atomic_add_fetch(&counts->opens, 1, __ATOMIC_RELAXED);
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name))(args...);
}

bool takes_mode(int flags) {
  return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
}

[[gnu::constructor]] void share_counts() {
  const char* directory = getenv("CALL_COUNTER_DIR");
  if (directory == nullptr) return;
  char path[4096];
  snprintf(path, sizeof path, "%s/%d", directory, getpid());
  const int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (fd < 0 || ftruncate(fd, sizeof(CallCounts)) != 0) abort();
  counts = static_cast<CallCounts*>(
      mmap(nullptr, sizeof(CallCounts), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
  close(fd);
}

}  // namespace

CallCounts call_counts() {
  return *counts;
}

}  // namespace tessera::test

using tessera::test::count_allocation;
using tessera::test::count_open;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
extern "C" {

#ifdef SANITIZED
// A sanitizer has its own malloc, and calls this.
void __sanitizer_malloc_hook(const volatile void* /*block*/, size_t /*size*/) {
  count_allocation();
}
#else
void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* block, size_t size);

void* malloc(size_t size) {
  count_allocation();
  return __libc_malloc(size);
}

void* calloc(size_t count, size_t size) {
  count_allocation();
  return __libc_calloc(count, size);
}

void* realloc(void* block, size_t size) {
  count_allocation();
  return __libc_realloc(block, size);
}
#endif

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = tessera::test::takes_mode(flags) ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return count_open<int(const char*, int, ...)>("open", path, flags, mode);
}

int openat(int directory, const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = tessera::test::takes_mode(flags) ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return count_open<int(int, const char*, int, ...)>("openat", directory, path, flags, mode);
}

FILE* fopen(const char* path, const char* mode) {
  return count_open<FILE*(const char*, const char*)>("fopen", path, mode);
}

DIR* opendir(const char* path) {
  return count_open<DIR*(const char*)>("opendir", path);
}

int open64(const char* path, int flags, ...) __attribute__((alias("open")));
int openat64(int directory, const char* path, int flags, ...) __attribute__((alias("openat")));
FILE* fopen64(const char* path, const char* mode) __attribute__((alias("fopen")));
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
