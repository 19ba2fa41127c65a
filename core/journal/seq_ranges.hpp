#pragma once

#include <cstdint>
#include <vector>

namespace tessera::journal {

/// A set of sequence numbers, as sorted ranges that neither overlap nor touch.
class SeqRanges {
 public:
  struct Range {
    uint64_t first;
    uint64_t last;
    bool operator==(const Range&) const = default;
  };

  /// Returns how many of the numbers are new.
  uint64_t add(uint64_t first, uint64_t last);

  /// Adds the numbers between the two lowest ranges, and returns how many they are.
  uint64_t close_first_hole();

  uint64_t count() const;
  uint64_t highest() const { return ranges_.empty() ? 0 : ranges_.back().last; }
  const std::vector<Range>& ranges() const { return ranges_; }

 private:
  std::vector<Range> ranges_;
};

}  // namespace tessera::journal
