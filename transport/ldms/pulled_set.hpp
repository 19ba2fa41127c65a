#pragma once

#include <functional>
#include <map>
#include <memory>

#include "transport/ldms/image_reader.hpp"
#include "transport/ldms/protocol.hpp"

namespace tessera::ldms {

/// Gives pulled samples their identity, and keeps each from being taken twice: after a restart or a
/// redial, or when a set comes both from its sampler and through an aggregator.
class Intake {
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

  /// The time of the last sample of a set that the journal has had, or 0.
  std::function<Nanos(const std::string& producer, const std::string& set)> last_time;
  /// Whether its node also forwards the set, which makes the pulled samples copies.
  std::function<bool(const std::string& producer, const std::string& set)> comes_natively =
      [](auto&, auto&) { return false; };
  /// Whether a node has ever forwarded anything to this daemon.
  std::function<bool(const std::string& producer)> has_forwarded = [](auto&) { return false; };
  /// `delay` is how often the set is read.
  std::function<void(const Sample& sample, Nanos delay)> take;

  /// LDMS does not say whether counters began anew, so a set that had no route gets a new epoch.
  std::shared_ptr<Track> track(const std::string& producer, const std::string& set);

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
    bool read_again = false;  ///< Soon, since a sample is there or nearly so.
  };

  /// `host` names the producer of a set that names none. Throws FormatError for impossible sizes.
  PulledSet(Intake& intake, const Offer& offer, std::string host, Nanos read_every);

  /// How often its sampler runs, if the directory says.
  std::optional<Nanos> interval;

  ReadRequest data_request() const;
  ReadRequest check_request() const;
  /// Takes the answers to both. Throws FormatError.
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

  Intake& intake_;
  uint32_t key_;
  uint64_t address_;
  uint32_t metadata_size_;
  uint32_t slot_size_;
  uint32_t slots_;
  std::string host_;
  Nanos read_every_;

  std::optional<ImageReader> reader_;  ///< Nothing while the metadata is yet to be read.
  bool metadata_lagged_ = false;
  std::shared_ptr<Intake::Track> track_;
  std::optional<SlotHead> last_;  ///< The last sample that this route saw.
};

}  // namespace tessera::ldms
