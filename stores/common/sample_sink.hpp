#pragma once

#include "core/model/sample.hpp"

namespace tessera::stores {

/// A store that samples are copied into. It keeps one sample of each identity, so a copy can be
/// repeated. What is written but not finished may be lost.
class SampleSink {
 public:
  virtual ~SampleSink() = default;

  /// Throws Rejected for what it can never hold.
  virtual void write(const Sample& sample) = 0;

  /// Nearly all samples before this time have been written.
  virtual void reached(Nanos time) = 0;

  /// Returns once all that was written is stored for good.
  virtual void finish() = 0;
};

}  // namespace tessera::stores
