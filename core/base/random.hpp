#pragma once

#include <sys/random.h>

#include <cstdint>

#include <tessera/fd.hpp>

namespace tessera {

/// 64 bits from the kernel's cryptographic generator.
inline uint64_t random_u64() {
  uint64_t bits = 0;
  while (getrandom(&bits, sizeof bits, 0) != sizeof bits) {
    if (errno != EINTR) throw_errno("cannot get random bytes");
  }
  return bits;
}

}  // namespace tessera
