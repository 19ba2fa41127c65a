#pragma once

#include "apps/top/frame.hpp"
#include "core/base/clock.hpp"

struct screen;

namespace tessera::top {

/// Where a view is scrolled to, and which line is chosen.
struct Position {
  size_t top = 0;
  size_t left = 0;
  size_t chosen = 0;
  std::string
      chosen_key;  ///< Once the user has moved, the choice follows its line as lines are sorted.
};

/// The terminal, from construction to destruction.
class Screen {
 public:
  enum Key : int { none = -1, enter = '\n', back = 27 };

  /// Throws if the terminal's type is unknown.
  Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  static void draw(const Frame& frame, Position& position, const std::string& footer);

  /// Waits for a key. Those that move about in the frame change `position`, and give none.
  static int read_key(Nanos patience, const Frame& frame, Position& position);

 private:
  screen* screen_;
};

}  // namespace tessera::top
