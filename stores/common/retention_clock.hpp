// The clock by which a store ages its data. No wrong wall clock can put it ahead.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace tessera::stores {

/// It starts at 0, and runs with the time since boot. A store saves it with its data. The time
/// during which the store was closed counts only as far as the wall clock and the time since boot
/// both show it, so it stands still while the machine is off.
class RetentionClock {
 public:
  /// Goes on from what save() gave. With an empty or damaged text it starts at `at_least`, which
  /// is the latest reading that the store has kept anywhere else.
  explicit RetentionClock(std::string_view saved = {}, std::chrono::nanoseconds at_least = {});

  std::chrono::nanoseconds now() const;

  /// One line of digits and spaces. An old one is as good as a new one until the next boot.
  std::string save() const;

 private:
  std::chrono::nanoseconds offset_;  ///< From the time since boot.
};

}  // namespace tessera::stores
