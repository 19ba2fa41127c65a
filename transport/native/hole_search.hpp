#pragma once

#include <span>
#include <vector>

#include "core/journal/ledger.hpp"

namespace tessera::transport {

/// Finds out which of the samples that are not here went to a partner. It passes through the
/// ledger's holes in batches, and each batch goes to every partner, by its number.
class HoleSearch {
 public:
  using Span = journal::Ledger::Span;

  HoleSearch(journal::Ledger& ledger, size_t partner_count)
      : ledger_(ledger), answered_(partner_count) {}

  /// What this partner has yet to be asked. It stays the same until take_answer() for that partner.
  std::span<const Span> question(size_t partner, Nanos now);
  /// Takes what the partner holds of the question's first spans. Throws FormatError if it answers
  /// for none of them, or for too many.
  void take_answer(size_t partner, std::span<const journal::SeqRanges> held);
  /// Whether a pass is under way that waits for this partner.
  bool waits_for(size_t partner) const { return answered_[partner] < batch_.size(); }

 private:
  void next_batch(const Span& after);

  journal::Ledger& ledger_;
  std::vector<Span> batch_;
  std::vector<size_t> answered_;  // how many of the batch, by partner
  uint64_t gap_count_ = 0;        // the ledger's, when the last pass began
  Nanos last_busy_{};
  Nanos rest_{};  // after that, unless there are new holes
};

}  // namespace tessera::transport
