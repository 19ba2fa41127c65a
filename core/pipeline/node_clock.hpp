#pragma once

#include <optional>

#include "core/base/clock.hpp"

namespace tessera::pipeline {

/// Finds out from the stamps of a node's live samples whether its clock is wrong.
class NodeClock {
 public:
  /// Clocks that differ by less than this count as the same.
  static constexpr Nanos tolerance = 30s;

  /// The node's clock less this machine's. 0 unless the difference is past the tolerance.
  Nanos offset() const { return offset_; }

  /// Takes an offset that was measured directly.
  void set(Nanos offset);

  /// `ahead` is a live sample's stamp less the time of its arrival, and `delay` is how long its
  /// route may have held it. `now` is by the steady clock.
  void observe(Nanos ahead, Nanos interval, Nanos delay, Nanos now);

 private:
  struct SuspectedOffset {
    Nanos offset;
    Nanos since;
  };

  Nanos offset_{};
  std::optional<SuspectedOffset> suspected_;
};

}  // namespace tessera::pipeline
