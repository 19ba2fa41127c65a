#pragma once

#include <cstdint>
#include <string_view>

namespace tessera::test {

/// The trial sampler's value `index` in sample `seq` of a set. It uses all 64 bits.
inline uint64_t trial_value(std::string_view set, uint64_t seq, uint64_t index) {
  uint64_t mixed = seq * 0x9e3779b97f4a7c15 + index;
  for (const char letter : set) mixed = (mixed ^ static_cast<uint64_t>(letter)) * 0x100000001b3;
  return mixed ^ mixed >> 29;
}

}  // namespace tessera::test
