// The ledger as a checkpoint holds it (docs/protocol.md).
#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "core/codec/records.hpp"
#include "core/journal/ledger.hpp"
#include "core/journal/seq_coding.hpp"

namespace tessera::journal {
namespace {

Nanos read_time(ByteReader& input) {
  return Nanos(input.count(codec::max_time_ns, "nanoseconds"));
}

}  // namespace

/// A snapshot is copy-on-write, by producer. The thread that saves it encodes one after another.
/// The ledger's own thread encodes only those that it is about to change before their turn.
class Ledger::Encoding {
 public:
  Encoding(const Producers& producers, Nanos time) : parts_(producers.size()), time_(time) {
    auto part = parts_.begin();
    for (const auto& producer : producers) part++->producer = &producer;
  }

  bool is_complete() const { return is_complete_; }

  void encode(const std::string& name) {
    const auto part = std::partition_point(
        parts_.begin(), parts_.end(), [&](const Part& one) { return one.producer->first < name; });
    if (part != parts_.end() && part->producer->first == name) part->encode();
  }

  void encode_all() {
    for (Part& part : parts_) part.encode();
    is_complete_ = true;
  }

  void append_to(std::string& out) {
    encode_all();
    put_varint(out, time_.count());
    put_varint(out, parts_.size());
    for (Part& part : parts_) out += std::exchange(part.epochs, {});
    for (Part& part : parts_) out += std::exchange(part.gaps, {});
  }

 private:
  struct Part {
    const Producers::value_type* producer = nullptr;  ///< It may be gone once it is encoded.
    std::mutex mutex;
    bool is_encoded = false;
    std::string epochs;
    std::string gaps;

    void encode() {
      const std::lock_guard lock(mutex);
      if (std::exchange(is_encoded, true)) return;
      put_string(epochs, producer->first);
      put_varint(epochs, producer->second.size());
      for (const auto& [set, of_set] : producer->second) {
        put_string(epochs, set);
        put_varint(epochs, of_set.size());
        for (const Epoch& epoch : of_set) encode(set, epoch);
      }
    }

    void encode(const std::string& set, const Epoch& epoch) {
      put_word(epochs, epoch.id);
      for (const Nanos time : {epoch.entered, epoch.last_gap, epoch.last_time})
        put_varint(epochs, time.count());
      put_varint(epochs, epoch.given_up);
      put_ranges(epochs, epoch.held);
      put_ranges(epochs, epoch.dropped);
      if (!epoch.gaps) return;
      put_span(gaps, {producer->first, set, epoch.id, {0, epoch.gaps->confirmed_to}});
      put_varint(gaps, epoch.gaps->last_denial.count());
      put_varint(gaps, epoch.gaps->last_loss.count());
      put_ranges(gaps, epoch.gaps->at_partner);
    }
  };

  std::vector<Part> parts_;  // in order of name
  Nanos time_;
  std::atomic<bool> is_complete_ = false;
};

Ledger::Snapshot Ledger::snapshot() {
  before_changing_all();
  encoding_ = std::make_shared<Encoding>(producers_, now_);
  return [encoding = encoding_](std::string& out) { encoding->append_to(out); };
}

void Ledger::before_change(const std::string& producer) {
  if (encoding_ && encoding_->is_complete()) encoding_.reset();
  if (encoding_) encoding_->encode(producer);
}

void Ledger::before_changing_all() {
  if (encoding_ && !encoding_->is_complete()) encoding_->encode_all();
  encoding_.reset();
}

void Ledger::load(ByteReader& input) {
  before_changing_all();
  now_ = read_time(input);
  for (uint64_t producers = input.varint(); producers > 0; --producers) {
    Sets& sets = producers_[std::string(input.string())];
    for (uint64_t names = input.varint(); names > 0; --names) {
      std::list<Epoch>& epochs = sets[std::string(input.string())];
      for (size_t left = input.count(max_epochs, "epochs"); left > 0; --left) {
        Epoch& epoch = epochs.emplace_back();
        epoch.id = input.word<uint64_t>();
        epoch.entered = read_time(input);
        epoch.last_gap = read_time(input);
        epoch.last_time = read_time(input);
        epoch.given_up = input.varint();
        epoch.held = read_ranges(input);
        epoch.dropped = read_ranges(input);
        // A checkpoint of 0.1.0 has no better time.
        if (epoch.given_up > 0 || epoch.dropped.highest() > 0)
          epoch.make_gaps().last_loss = epoch.last_gap;
      }
    }
  }
  while (!input.empty()) {
    const Span span = read_span(input);
    const Nanos last_denial = read_time(input);
    const Nanos last_loss = read_time(input);
    SeqRanges held = read_ranges(input);
    Epoch* epoch = find_to_change(span);
    if (epoch == nullptr) throw FormatError("it has gaps of no epoch");
    epoch->make_gaps() = {std::move(held), span.seqs.last, last_denial, last_loss};
  }
  expire(wall_now());
}

}  // namespace tessera::journal
