#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "core/base/clock.hpp"

namespace tessera::query {

/// A percentage on standard error, once a search has taken a second, if that is a terminal. There
/// is none while the output goes to a pipe, where a pager may own the screen.
class Progress {
 public:
  Progress() {
    struct stat output{};
    enabled_ = isatty(STDERR_FILENO) != 0 && fstat(STDOUT_FILENO, &output) == 0 &&
               !S_ISFIFO(output.st_mode);
  }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { erase(); }

  void show(double share) {
    if (!enabled_ || steady_now() < next_) return;
    next_ = steady_now() + 200ms;
    fprintf(stderr, "\rreading: %3.0f%%", 100 * share);
    shown_ = true;
  }

  /// Call it before writing to standard output.
  void make_room() {
    if (output_on_terminal_) erase();
  }

  void erase() {
    if (shown_) fputs("\r             \r", stderr);
    shown_ = false;
  }

 private:
  bool enabled_ = false;
  bool output_on_terminal_ = isatty(STDOUT_FILENO) != 0;
  bool shown_ = false;
  Nanos next_ = steady_now() + 1s;
};

}  // namespace tessera::query
