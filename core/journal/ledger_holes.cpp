// The samples that a ledger lacks, and what partners say of them.
#include <algorithm>

#include "core/journal/ledger.hpp"

namespace tessera::journal {
namespace {

SeqRanges within(const SeqRanges& seqs, SeqRanges::Range bounds) {
  SeqRanges inside;
  for (const auto [first, last] : seqs.ranges()) {
    if (std::max(first, bounds.first) <= std::min(last, bounds.last))
      inside.add(std::max(first, bounds.first), std::min(last, bounds.last));
  }
  return inside;
}

/// How many of the seqs from 1 to `last` are not among these, though a higher one is.
uint64_t count_holes(const SeqRanges& seqs, uint64_t last) {
  last = std::min(last, seqs.highest());
  return last - within(seqs, {1, last}).count();
}

}  // namespace

SeqRanges Ledger::Epoch::account(Totals& totals) const {
  SeqRanges known = held;
  if (gaps) {
    for (const auto [first, last] : gaps->at_partner.ranges())
      totals.at_partner += known.add(first, last);
  }
  // A sample that one route dropped may have come by another.
  totals.lost += given_up;
  for (const auto [first, last] : dropped.ranges()) totals.lost += known.add(first, last);
  return known;
}

std::map<std::string, Ledger::Totals> Ledger::totals(bool has_partners) const {
  const auto add = [&](const Epoch& epoch, Totals& totals) {
    const uint64_t lost_before = totals.lost;
    const SeqRanges known = epoch.account(totals);
    if (totals.lost > lost_before)
      totals.last_gap = std::max(totals.last_gap, epoch.gaps->last_loss);
    const uint64_t holes = known.highest() - known.count();
    uint64_t missing = holes;
    if (has_partners) missing = epoch.gaps ? count_holes(known, epoch.gaps->confirmed_to) : 0;
    totals.missing += missing;
    totals.unconfirmed += holes - missing;
    if (missing == 0) return;
    totals.last_gap =
        std::max(totals.last_gap, has_partners ? epoch.gaps->last_denial : epoch.last_gap);
  };
  std::map<std::string, Totals> all;
  for (const auto& [producer, sets] : producers_) {
    Totals& totals = all.emplace_hint(all.end(), producer, Totals())->second;
    for (const auto& [name, epochs] : sets) {
      for (const Epoch& epoch : epochs) {
        if (epoch.last_gap != 0ns) add(epoch, totals);
      }
    }
  }
  return all;
}

std::vector<Ledger::Span> Ledger::holes(const Span& after, size_t enough) const {
  std::vector<Span> spans;
  for (auto producer = producers_.lower_bound(after.producer); producer != producers_.end();
       ++producer) {
    const auto& [name, sets] = *producer;
    for (auto set = name == after.producer ? sets.upper_bound(after.set) : sets.begin();
         set != sets.end(); ++set) {
      for (const Epoch& epoch : set->second) {
        if (epoch.last_gap == 0ns) continue;
        Totals unused;
        const SeqRanges known = epoch.account(unused);
        if (known.count() == known.highest()) continue;
        const SeqRanges::Range lowest = known.ranges().front();
        spans.push_back(
            {name,
             set->first,
             epoch.id,
             {lowest.first > 1 ? 1 : lowest.last + 1, known.ranges().back().first - 1}});
      }
      if (spans.size() >= enough) return spans;
    }
  }
  return spans;
}

const Ledger::Epoch* Ledger::find(const Span& span) const {
  const auto sets = producers_.find(span.producer);
  if (sets == producers_.end()) return nullptr;
  const auto epochs = sets->second.find(span.set);
  if (epochs == sets->second.end()) return nullptr;
  const auto epoch = std::ranges::find(epochs->second, span.epoch, &Epoch::id);
  return epoch != epochs->second.end() ? &*epoch : nullptr;
}

Ledger::Epoch* Ledger::find_to_change(const Span& span) {
  before_change(span.producer);
  return const_cast<Epoch*>(find(span));
}

SeqRanges Ledger::held_within(const Span& span) const {
  const Epoch* epoch = find(span);
  return epoch != nullptr ? within(epoch->held, span.seqs) : SeqRanges();
}

void Ledger::note_at_partner(const Span& span, const SeqRanges& seqs) {
  Epoch* epoch = find_to_change(span);
  if (epoch == nullptr) return;
  SeqRanges& held = epoch->make_gaps().at_partner;
  const SeqRanges asked_for = within(seqs, span.seqs);
  for (const auto [first, last] : asked_for.ranges()) {
    if (held.ranges().size() < max_ranges) held.add(first, last);
  }
}

void Ledger::confirm(const Span& span) {
  Epoch* epoch = find_to_change(span);
  if (epoch == nullptr) return;
  Gaps& gaps = epoch->make_gaps();
  Totals unused;
  const SeqRanges known = epoch->account(unused);
  const uint64_t missing_before = count_holes(known, gaps.confirmed_to);
  gaps.confirmed_to = std::max(gaps.confirmed_to, span.seqs.last);
  if (count_holes(known, gaps.confirmed_to) > missing_before) gaps.last_denial = now_;
}

}  // namespace tessera::journal
