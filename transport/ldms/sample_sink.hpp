#pragma once

#include "core/model/sample.hpp"

namespace tessera::ldms {

/// Takes the samples that are pulled, and tells what the daemon already has.
class SampleSink {
 public:
  /// Whether the journal has room for another round of reads.
  virtual bool has_room() = 0;
  /// Returns the time of the set's last sample in the journal, or 0 if it has had none.
  virtual Nanos last_time(const std::string& producer, const std::string& set) = 0;
  /// Whether the node also forwards the set, which makes the pulled samples duplicates.
  virtual bool comes_natively(const std::string& producer, const std::string& set) = 0;
  /// Whether the node has ever forwarded anything to this daemon.
  virtual bool has_forwarded(const std::string& producer) = 0;

  /// `read_every` is how often the set is pulled.
  virtual void take(const Sample& sample, Nanos read_every) = 0;

 protected:
  ~SampleSink() = default;
};

}  // namespace tessera::ldms
