// The two places where code outside the core can take part in a Pipeline's work.
#pragma once

#include "core/model/sample.hpp"

namespace tessera::pipeline {

/// Changes this node's own samples before they enter the journal.
class SampleRewriter {
 public:
  /// Returns the sample to publish in place of `sample`. It must stay valid until the next call.
  virtual const Sample& rewrite(const Sample& sample) = 0;

 protected:
  ~SampleRewriter() = default;
};

/// Is told of each sample that becomes the latest of its set.
class LatestObserver {
 public:
  /// `stale_at` is by the steady clock. It may be past already, for an old sample.
  virtual void latest_changed(const Sample& sample, Nanos stale_at) = 0;

 protected:
  ~LatestObserver() = default;
};

}  // namespace tessera::pipeline
