#pragma once

#include <dirent.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace tessera::samplers {

/// Calls visit(const dirent64&) for each entry of an open directory, from its start, without the
/// 32 KiB that a DIR would allocate. Gives false, with errno, if it cannot be read.
template <class Visit>
bool for_each_entry(int directory, Visit visit) {
  if (lseek(directory, 0, SEEK_SET) != 0) return false;
  // One call returns up to 800 short names, and no mkdir or rmdir can happen during it.
  constexpr size_t most_bytes = 32 << 10;
  alignas(dirent64) char records[most_bytes + sizeof(dirent64)];
  while (const long size = syscall(SYS_getdents64, directory, records, most_bytes)) {
    if (size < 0) return false;
    for (long at = 0; at < size;) {
      const auto* record = reinterpret_cast<const dirent64*>(records + at);
      at += record->d_reclen;
      visit(*record);
    }
  }
  return true;
}

}  // namespace tessera::samplers
