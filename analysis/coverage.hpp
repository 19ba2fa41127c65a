#pragma once

#include <map>

#include "analysis/reader.hpp"

namespace tessera::analysis {

/// Learns from the times of a set's samples where it has gaps. A store keeps no intervals, and seq
/// goes on over a pause, so a gap is a wait that is long beside the set's usual one.
class Coverage {
 public:
  /// Takes the times in order.
  void see(Nanos time);
  /// After the last.
  void finish();

  /// Whether a gap ends at a time after `earlier`, and up to `later`.
  bool has_gap(Nanos earlier, Nanos later) const;

 private:
  struct Wait {
    Nanos end;
    Nanos length;
  };

  void judge_waits();

  std::optional<Nanos> last_;
  Nanos usual_{};  ///< 0 until three waits in a row were alike.
  std::vector<Wait> unjudged_;
  std::vector<Nanos> gap_ends_;
};

}  // namespace tessera::analysis
