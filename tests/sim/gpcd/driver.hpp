// A simulated gpcd driver, at ioctl(2). It answers on descriptors of /dev/full, so that a link to
// that makes a real character device without privilege: see demo-tree.
//
// Preloaded, it runs by the machine's clock, so that all processes see one chip, and it aborts a
// process that breaks its rules. GPCD_SIM_CHIP=aries changes the chip, and GPCD_SIM_OLD=1 makes it
// a driver of 2011. Linked into a test, it stands still from install() on, until the test moves it.
#pragma once

#include <cerrno>
#include <cstdint>
#include <map>
#include <optional>

namespace tessera::sim::gpcd {

enum class Chip { gemini, aries };

struct Register {
  uint64_t count = 0;
  unsigned bits = 64;
  uint64_t upper = 0;     ///< The bits above the count.
  double per_second = 0;  ///< Its mean rate, while the driver runs by the clock.
  bool is_tile = false;
  uint64_t reads = 0;

  uint64_t value() const { return bits == 64 ? count : count % (1ULL << bits) | upper << bits; }
};

struct Driver {
  std::map<uint64_t, Register> registers;  ///< By address. Any other address is refused.

  bool old_numbers = false;
  bool returns_count = false;
  int unknown_request_error = ENOTTY;
  int bad_batch_error = EINVAL;
  int permission_error = EPERM;
  int permission_level = 2;  ///< 0 for nothing, 1 for the NIC, 2 for the whole chip.
  int open_error = 0;
  bool opens_for_writing = true;
  int interruptions = 0;  ///< How many of the next requests fail with EINTR.
  bool stops_short = false;

  /// CLOCK_MONOTONIC_RAW, while a test has stopped it.
  std::optional<int64_t> now_ns;
  int64_t ns_per_request = 0;

  uint64_t requests = 0;
  uint64_t unknown_requests = 0;
  uint32_t largest_batch = 0;
  /// Requests other than reads, reads of another chip, and old reads of a regular file.
  uint64_t violations = 0;

  void pass(double seconds) { *now_ns += static_cast<int64_t>(seconds * 1e9); }
  void reset_counters();
};

/// Replaces the process's driver with a fresh one, whose clock is stopped.
Driver& install(Chip chip);

}  // namespace tessera::sim::gpcd
