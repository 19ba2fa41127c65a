#pragma once

#include <array>
#include <map>

#include "apps/derive/rates.hpp"
#include "core/supervisor/control.hpp"

namespace tessera::top {

/// A set's latest sample, and its rates since the one before that was seen.
struct SetState {
  Sample sample;
  std::optional<Sample> rates;
  bool stale = false;
  /// Between its samples, at the last two looks that found new ones.
  std::array<Nanos, 2> waits{};
};

using Node = std::map<std::string, SetState>;

/// What a daemon holds, from one look to the next.
class Picture {
 public:
  void update(const control::Answer& answer);

  const std::map<std::string, Node>& nodes() const { return nodes_; }
  /// Whether a fresh set has no rates yet, and will within that interval.
  bool awaits_rates(Nanos longest_interval) const;

 private:
  derive::Rates rates_;
  std::map<std::string, Node> nodes_;
};

}  // namespace tessera::top
