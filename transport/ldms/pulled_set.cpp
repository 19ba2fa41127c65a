#include "transport/ldms/pulled_set.hpp"

#include <algorithm>

#include "core/base/random.hpp"
#include "core/model/runs.hpp"

namespace tessera::ldms {

std::shared_ptr<SetTracker::Track> SetTracker::track(const std::string& producer,
                                                     const std::string& set, SampleSink& sink) {
  if (tracks_.size() >= sweep_at_) {
    std::erase_if(tracks_, [](const auto& entry) { return entry.second.expired(); });
    sweep_at_ = 2 * tracks_.size() + 64;
  }
  std::weak_ptr<Track>& known = tracks_[{producer, set}];
  std::shared_ptr<Track> found = known.lock();
  if (!found)
    known = found = std::make_shared<Track>(Track{random_u64(), 0, sink.last_time(producer, set)});
  return found;
}

PulledSet::PulledSet(SampleSink& sink, SetTracker& tracker, const Pull& pull, const Offer& offer,
                     std::string host)
    : sink_(sink),
      tracker_(tracker),
      pull_(pull),
      key_(offer.key),
      address_(offer.address),
      metadata_size_(offer.metadata_size),
      slot_size_(offer.slot_size),
      slots_(offer.slots),
      host_(std::move(host)) {
  if (slots_ == 0 || slot_size_ < image::slot::header_size)
    throw FormatError("it has no room for a sample");
  if (offer.image_size() > max_image_size) {
    fail<FormatError>("its {} bytes are over the limit of {}", offer.image_size(), max_image_size);
  }
}

ReadRequest PulledSet::data_request() const {
  const uint32_t skipped = reader_ ? metadata_size_ : 0;
  return {key_, address_ + skipped, metadata_size_ - skipped + slots_ * slot_size_};
}

ReadRequest PulledSet::check_request() const {
  return {key_, address_ + metadata_size_, SlotHead::size};
}

PulledSet::Outcome PulledSet::take(std::string_view data, std::string_view check) {
  if (data.size() != data_request().size)
    throw FormatError("a read gave the wrong number of bytes");
  const std::string_view metadata = data.substr(0, reader_ ? 0 : metadata_size_);
  Outcome outcome;
  const std::vector<Candidate> found =
      find_new(data.substr(metadata.size()), SlotHead::of(check), outcome);
  if (found.empty()) return outcome;

  const bool is_new = !reader_;
  if (is_new) reader_.emplace(metadata, host_, pull_.counters);
  if (!track_) track_ = tracker_.track(reader_->producer(), reader_->set_name(), sink_);
  // An aggregator has a new slot one update before the metadata that goes with it. Metadata that
  // changes with every sample is always behind there, so it is accepted if it lags twice in a row.
  const bool lags = reader_->generation() != found.back().head.metadata_generation;
  if (lags && (!is_new || !std::exchange(metadata_lagged_, true))) {
    reader_.reset();
    return {.read_again = true};
  }
  metadata_lagged_ = lags;
  const bool is_copy = sink_.comes_natively(reader_->producer(), reader_->set_name());
  for (const auto& [head, slot] : found) {
    const bool unseen = is_unseen(head, &head == &found.back().head);
    last_ = head;
    if (!unseen || is_copy) continue;
    const std::optional<ImageReader::Identity> copied = identity_to_copy(slot);
    // A copy that lacks something must not take the place of the sample that is on its way.
    if (copied && !copied->is_whole) continue;
    const auto& samples = reader_->read(slot, copied ? copied->epoch : track_->epoch,
                                        interval.value_or(pull_.interval), copied ? copied_run : 0);
    track_->newest = head.time;
    track_->taken_at = steady_now();
    const uint64_t seq = copied ? copied->seq : ++track_->seq;
    for (Sample* sample : samples) {
      sample->seq = seq;
      sink_.take(*sample, pull_.interval);
      ++outcome.taken;
    }
  }
  if (lags) reader_.reset();
  return outcome;
}

/// A sample that its node also forwards keeps its identity, so that the journal drops the second
/// copy. If the node forwards to some other collector, the holes between such samples would never
/// be filled, and the ledger would grow with each.
std::optional<ImageReader::Identity> PulledSet::identity_to_copy(std::string_view slot) {
  constexpr size_t most_holes = 64;
  const std::optional<ImageReader::Identity> identity = reader_->identity_in(slot);
  if (!identity) return std::nullopt;
  const auto last = std::exchange(track_->last_copy, *identity);
  if (identity->epoch == last.epoch && identity->seq > last.seq + 1) ++track_->holes_in_copies;
  const bool is_worth_it = (identity->is_whole && track_->holes_in_copies <= most_holes) ||
                           sink_.has_forwarded(reader_->producer());
  return is_worth_it ? identity : std::nullopt;
}

/// Returns the slots that hold new samples, oldest first.
std::vector<PulledSet::Candidate> PulledSet::find_new(std::string_view slots, const SlotHead& later,
                                                      Outcome& outcome) const {
  const SlotHead first = SlotHead::of(slots);
  // How far a ring moved on while it was copied. The slots that it passed may be torn.
  const size_t moved = (size_t{later.newest % slots_} + slots_ - first.newest % slots_) % slots_;
  std::vector<Candidate> found;
  for (size_t index = 0; index < slots_; ++index) {
    const std::string_view slot = slots.substr(index * slot_size_, slot_size_);
    const SlotHead head = SlotHead::of(slot);
    if (head.state == image::slot::never_sampled || head.time == 0ns) continue;
    const size_t ahead = (index + slots_ - first.newest % slots_) % slots_;
    const bool disturbed = index == 0
                               ? later.state != head.state || later.generation != head.generation
                               : ahead != 0 && ahead <= moved;
    if (head.state != image::slot::consistent || disturbed) {
      // A ring keeps the sample until the next read.
      outcome.half_written = outcome.read_again = slots_ == 1;
    } else if (!last_ || (slots_ == 1 ? head.generation != last_->generation
                                      : head.generation > last_->generation)) {
      found.push_back({head, slot});
    }
  }
  std::sort(found.begin(), found.end(), [](const Candidate& one, const Candidate& other) {
    return one.head.generation < other.head.generation;
  });
  return found;
}

/// Samples that came by another route can be recognised only by their time. An older time can mean
/// that this route lags, or that the source's clock stepped back, and only the second is new.
bool PulledSet::is_unseen(const SlotHead& head, bool is_freshest) const {
  if (head.time > track_->newest) return true;
  if (last_ && last_->time == track_->newest && head.time < last_->time) return true;
  const Nanos longest_lag = 1min + 3 * std::max(interval.value_or(0ns), pull_.interval);
  const bool leads =
      track_.use_count() == 1 || (last_ && steady_now() - track_->taken_at > longest_lag);
  return is_freshest && leads && track_->newest - head.time > longest_lag;
}

}  // namespace tessera::ldms
