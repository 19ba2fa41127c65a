#pragma once

#include <map>
#include <memory>

#include "transport/ldms/image_reader.hpp"
#include "transport/ldms/protocol.hpp"
#include "transport/ldms/sample_sink.hpp"
#include "transport/ldms/settings.hpp"

namespace tessera::ldms {

/// Gives pulled samples their identity, and keeps each from being taken twice: after a restart or a
/// redial, or when a set comes both from its sampler and through an aggregator.
class SetTracker {
 public:
  /// What has been taken of one set. Each route to the set holds it.
  struct Track {
    uint64_t epoch;
    uint64_t seq;
    Nanos newest;
    Nanos taken_at = steady_now();
    ImageReader::Identity last_copy;
    size_t holes_in_copies = 0;
  };

  /// LDMS does not say whether counters were reset, so a set that had no route gets a new epoch.
  /// Its newest time is then the last that `sink` has had.
  std::shared_ptr<Track> track(const std::string& producer, const std::string& set,
                               SampleSink& sink);

 private:
  std::map<std::pair<std::string, std::string>, std::weak_ptr<Track>> tracks_;
  size_t sweep_at_ = 64;
};

/// One route to a remote set: says what to read of it, and takes the new samples from the answers.
///
/// A stock producer copies live memory without a lock, so each read is followed by one of the
/// first slot's head. A sample counts only if that shows that nobody wrote to it meanwhile.
class PulledSet {
 public:
  struct Outcome {
    size_t taken = 0;
    bool half_written = false;
    bool read_again = false;  ///< A sample is there or nearly so, so read again soon.
  };

  /// `host` names the producer of a set that names none. Throws FormatError for impossible sizes.
  /// The first three arguments must outlive it.
  PulledSet(SampleSink& sink, SetTracker& tracker, const Pull& pull, const Offer& offer,
            std::string host);

  /// How often its sampler runs, if the directory says.
  std::optional<Nanos> interval;

  ReadRequest data_request() const;
  ReadRequest check_request() const;
  /// Takes the answers to both requests. Throws FormatError.
  Outcome take(std::string_view data, std::string_view check);

 private:
  struct Candidate {
    SlotHead head;
    std::string_view slot;
  };

  std::vector<Candidate> find_new(std::string_view slots, const SlotHead& later,
                                  Outcome& outcome) const;
  std::optional<ImageReader::Identity> identity_to_copy(std::string_view slot);
  bool is_unseen(const SlotHead& head, bool is_freshest) const;

  SampleSink& sink_;
  SetTracker& tracker_;
  const Pull& pull_;
  uint32_t key_;
  uint64_t address_;
  uint32_t metadata_size_;
  uint32_t slot_size_;
  uint32_t slots_;
  std::string host_;

  std::optional<ImageReader> reader_;  ///< Nothing while the metadata is yet to be read.
  bool metadata_lagged_ = false;
  std::shared_ptr<SetTracker::Track> track_;
  std::optional<SlotHead> last_;  ///< The last sample that this route saw.
};

}  // namespace tessera::ldms
