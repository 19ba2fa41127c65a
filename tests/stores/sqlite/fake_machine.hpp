// Stands in front of clock_gettime() and statfs() in the test that links it, and so in the stores
// that the test loads. A test may not set the machine's own clock, and has no file server.
#pragma once

#include <chrono>
#include <cstdint>

namespace tessera::test {

/// All is as on the real machine again when this is destroyed.
struct FakeMachine {
  FakeMachine() = default;
  FakeMachine(const FakeMachine&) = delete;
  FakeMachine& operator=(const FakeMachine&) = delete;
  ~FakeMachine();

  /// Moves every clock on.
  static void pass(std::chrono::nanoseconds time);
  /// Steps the wall clock alone.
  static void step_wall(std::chrono::nanoseconds step);
  /// The time since boot starts over.
  static void reboot();
  /// Every file system then has this f_type.
  static void set_file_system(uint32_t type);
};

}  // namespace tessera::test
