#undef _FORTIFY_SOURCE  // it would define pread() inline
#include "tests/samplers/node/read_hook.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <utility>

namespace tessera::test {
namespace {

std::function<void()> pending;

}  // namespace

void after_next_read(std::function<void()> action) {
  pending = std::move(action);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved
extern "C" ssize_t pread(int fd, void* buffer, size_t size, off_t offset) {
  const iovec piece{buffer, size};
  const ssize_t got = preadv(fd, &piece, 1, offset);
  if (got > 0 && pending) std::exchange(pending, nullptr)();
  return got;
}

}  // namespace tessera::test
