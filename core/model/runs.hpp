// What Producer::run says about the way that a sample came.
#pragma once

#include "core/model/sample.hpp"

namespace tessera {

/// The run of a sample that was pulled through LDMS from a Tessera daemon which also forwards it.
/// It has the identity of the forwarded one, so only the first of the two to arrive is kept.
constexpr uint64_t copied_run = UINT64_MAX;

/// Whether the producer's samples came all the way by the native protocol.
inline bool is_native(const Producer& producer) {
  return producer.run != 0 && producer.run != copied_run;
}

}  // namespace tessera
