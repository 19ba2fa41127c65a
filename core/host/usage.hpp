// What a process holds, for finding a plugin that leaks.
#pragma once

#include <fcntl.h>

#include <cinttypes>
#include <cstdio>
#include <string>

#include <tessera/fd.hpp>

namespace tessera::host {

class MemoryGauge {
 public:
  /// `process` is a process id, or "self".
  explicit MemoryGauge(const std::string& process)
      : statm_(open(("/proc/" + process + "/statm").c_str(), O_RDONLY | O_CLOEXEC)) {}

  /// Resident memory that is the process's alone. 0 if it cannot be read.
  int64_t private_bytes() const {
    char text[128] = {};
    int64_t resident = 0;
    int64_t shared = 0;
    if (pread(statm_.get(), text, sizeof text - 1, 0) <= 0) return 0;
    sscanf(text, "%*s %" SCNd64 " %" SCNd64, &resident, &shared);
    return (resident - shared) * sysconf(_SC_PAGESIZE);
  }

 private:
  Fd statm_;
};

}  // namespace tessera::host
