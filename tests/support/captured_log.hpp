#pragma once

#include <sys/mman.h>

#include <algorithm>

#include <tessera/fd.hpp>

#include "tests/support/scratch.hpp"

namespace tessera::test {

/// Collects this process's standard error while it lives.
class CapturedLog {
 public:
  CapturedLog() { dup2(file_.get(), STDERR_FILENO); }
  ~CapturedLog() { dup2(original_.get(), STDERR_FILENO); }

  std::string text() const { return slurp("/proc/self/fd/" + std::to_string(file_.get())); }
  long lines() const {
    const std::string all = text();
    return std::count(all.begin(), all.end(), '\n');
  }

 private:
  Fd original_{dup(STDERR_FILENO)};
  Fd file_{memfd_create("log", MFD_CLOEXEC)};
};

}  // namespace tessera::test
