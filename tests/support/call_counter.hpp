// Counts a process's allocations and opens. The library is linked into every test, and can be
// preloaded into a shipped program: with CALL_COUNTER_DIR set, it then keeps the counts in a file
// there that is named after the process id.
#pragma once

#include <cstdint>

namespace tessera::test {

struct CallCounts {
  uint64_t allocations = 0;
  uint64_t opens = 0;  ///< Attempts to open a file or a directory.
};

CallCounts call_counts();

}  // namespace tessera::test
