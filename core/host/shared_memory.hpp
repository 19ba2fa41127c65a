#pragma once

#include <fcntl.h>
#include <sys/mman.h>

#include <tessera/fd.hpp>

namespace tessera::host {

/// Zeroed memory that costs only the pages touched. It cannot shrink under those who map it.
inline Fd make_shared_memory(const char* name, size_t size) {
  Fd memory(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!memory || ftruncate(memory.get(), static_cast<off_t>(size)) != 0 ||
      fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) != 0) {
    throw_errno("cannot make shared memory");
  }
  return memory;
}

}  // namespace tessera::host
