#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>

#include "core/base/bytes.hpp"
#include "core/journal/seq_ranges.hpp"
#include "core/model/set_index.hpp"

namespace tessera::journal {

/// Which samples have ever entered the journal, by identity. It drops repeats and finds holes.
/// One thread uses it.
class Ledger {
 public:
  /// The samples that are not here, though later ones are. Each is in one of the counts.
  struct Totals {
    uint64_t missing = 0;      ///< They may still come.
    uint64_t lost = 0;         ///< They were reported dropped on their way.
    uint64_t at_partner = 0;   ///< A partner has them.
    uint64_t unconfirmed = 0;  ///< The partners have yet to say whether they have them.
    Nanos last_gap{};          ///< When `missing` or `lost` last grew, by the wall clock.
  };

  /// Consecutive samples of an epoch.
  struct Span {
    std::string producer;
    std::string set;
    uint64_t epoch = 0;
    SeqRanges::Range seqs{};
  };

  /// Enters a sample. False if it was entered before, or if it is one pulled copy too many and
  /// must come by the native protocol.
  bool enter(const SetPtr& set, uint64_t seq, Nanos time = {});
  void enter(const Loss& loss);

  /// The highest seq entered for the set's epoch, or 0.
  uint64_t highest(const SetPtr& set) { return epoch_of(set).held.highest(); }

  /// The time of the last sample entered for a set, in the epoch that was last in use, or 0.
  Nanos last_time(const std::string& producer, const std::string& set) const;

  /// Without partners, nothing is unconfirmed.
  std::map<std::string, Totals> totals(bool has_partners = false) const;

  /// Forgets the epochs that nothing has been entered for in 30 days, except the last one of each
  /// set whose producer is still heard. Later entries are stamped with `wall_time`, so that
  /// entering a sample reads no clock.
  void expire(Nanos wall_time);

  // These are in ledger_holes.cpp.

  /// Rises whenever a hole appears.
  uint64_t gap_count() const { return gap_count_; }
  /// For each epoch with missing or unconfirmed samples, a span from the first of those to the
  /// last. It begins with the set that follows that of `after`, and ends with the set that brings
  /// the count to `enough`.
  std::vector<Span> holes(const Span& after, size_t enough) const;
  SeqRanges held_within(const Span& span) const;
  void note_at_partner(const Span& span, const SeqRanges& seqs);
  /// Every partner has answered for this span, so what is still unaccounted for in it is missing.
  void confirm(const Span& span);

  // These are in ledger_file.cpp.

  /// Appends the ledger as it was when this was made. Any thread may call it, once, while the
  /// ledger lives and goes on changing.
  using Snapshot = std::function<void(std::string& out)>;
  Snapshot snapshot();
  /// Reads to the end of `input`.
  void load(ByteReader& input);

 private:
  static constexpr size_t max_epochs = 1024;    // of one set
  static constexpr size_t max_ranges = 65'536;  // in one epoch
  static constexpr size_t max_ranges_of_copies = 4096;

  /// What is known of an epoch's gaps. Most have none.
  struct Gaps {
    SeqRanges at_partner;
    uint64_t confirmed_to = 0;  ///< All partners have answered for the holes up to this seq.
    Nanos last_denial{};        ///< When that last made samples missing.
    Nanos last_loss{};
  };
  struct Epoch {
    uint64_t id = 0;
    Nanos entered{};
    Nanos last_gap{};
    Nanos last_time{};
    SeqRanges held;
    SeqRanges dropped;
    uint64_t given_up = 0;  ///< Holes closed to stay within max_ranges.
    SetPtr declaration;     ///< Its key in by_declaration_.
    std::unique_ptr<Gaps> gaps;

    Gaps& make_gaps() { return gaps ? *gaps : *(gaps = std::make_unique<Gaps>()); }
    /// Returns the samples whose fate is known. Those that are not here are added to `totals`.
    SeqRanges account(Totals& totals) const;
  };
  using Sets = std::map<std::string, std::list<Epoch>>;
  using Producers = std::map<std::string, Sets>;
  class Encoding;

  Epoch& epoch_of(const SetPtr& set);
  void note_gap(Epoch& epoch);
  const Epoch* find(const Span& span) const;
  /// Null if the epoch is unknown.
  Epoch* find_to_change(const Span& span);
  /// One of these comes before each change, so that a snapshot does not see it.
  void before_change(const std::string& producer);
  void before_changing_all();

  Producers producers_;
  SetIndex<Epoch> by_declaration_;
  Nanos now_ = wall_now();
  uint64_t gap_count_ = 0;
  std::shared_ptr<Encoding> encoding_;  // of the last snapshot, until that is known to be complete
};

}  // namespace tessera::journal
