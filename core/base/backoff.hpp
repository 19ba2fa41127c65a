#pragma once

#include <algorithm>

#include "core/base/clock.hpp"

namespace tessera {

/// Delays that double from one failure to the next, up to a ceiling.
class Backoff {
 public:
  Backoff(Nanos first, Nanos ceiling) : first_(first), ceiling_(std::max(first, ceiling)) {}

  Nanos next() { return last_ = last_ == 0ns ? first_ : std::min(last_ * 2, ceiling_); }
  void reset() { last_ = 0ns; }

 private:
  Nanos first_;
  Nanos ceiling_;
  Nanos last_{};
};

}  // namespace tessera
