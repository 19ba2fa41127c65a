// Messages on standard error: one line each, with control characters made harmless.
#pragma once

#include <string>
#include <string_view>

#include "core/base/clock.hpp"
#include "core/base/format.hpp"

namespace tessera {

/// Sets the name that begins each line. Call it before starting threads.
void set_log_name(std::string name);

void log_line(std::string_view message);

template <class... Args>
void log(FormatString<Args...> format, Args&&... args) {
  log_line(fmt::format(format, std::forward<Args>(args)...));
}

/// Lets a few lines a minute through, and counts the rest. A line is repeated only if it comes back
/// after a quiet spell, which means a new fault.
class LimitedLog {
 public:
  void operator()(std::string_view message, Nanos now = steady_now());

 private:
  static constexpr int lines_a_minute = 10;
  static constexpr Nanos quiet_spell = 10min;  // longer than any back-off

  Nanos asked_{};
  Nanos minute_ends_{};
  int lines_ = 0;
  size_t held_back_ = 0;
  std::string last_;
};

}  // namespace tessera
