#include "transport/native/hole_search.hpp"

#include <algorithm>

namespace tessera::transport {
namespace {

/// A batch holds up the event loop for a few milliseconds.
constexpr size_t batch_size = 4096;
/// A partner may yet get what it lacked, from a relay that is catching up.
constexpr Nanos pass_again_after = 1min;
/// Between passes, however many holes appear.
constexpr Nanos least_rest = 1s;

}  // namespace

std::span<const HoleSearch::Span> HoleSearch::question(size_t partner, Nanos now) {
  if (!batch_.empty()) last_busy_ = now;
  const bool has_news = gap_count_ != ledger_.gap_count() && now - last_busy_ >= least_rest;
  if (batch_.empty() && (now - last_busy_ >= rest_ || has_news)) {
    gap_count_ = ledger_.gap_count();
    last_busy_ = now;
    next_batch({});
    rest_ = pass_again_after * (batch_.empty() ? 10 : 1);
  }
  return std::span(batch_).subspan(answered_[partner]);
}

void HoleSearch::take_answer(size_t partner, std::span<const journal::SeqRanges> held) {
  size_t& answered = answered_[partner];
  if (held.empty() || held.size() > batch_.size() - answered)
    throw FormatError("its answer does not fit the question");
  for (const journal::SeqRanges& seqs : held) ledger_.note_at_partner(batch_[answered++], seqs);
  if (std::ranges::min(answered_) < batch_.size()) return;
  for (const Span& span : batch_) ledger_.confirm(span);
  next_batch(batch_.back());
}

void HoleSearch::next_batch(const Span& after) {
  batch_ = ledger_.holes(after, batch_size);
  std::ranges::fill(answered_, 0);
}

}  // namespace tessera::transport
