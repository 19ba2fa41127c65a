#include "core/journal/seq_ranges.hpp"

#include <algorithm>

namespace tessera::journal {

uint64_t SeqRanges::add(uint64_t first, uint64_t last) {
  if (!ranges_.empty() && first == ranges_.back().last + 1) {
    ranges_.back().last = last;
    return last - first + 1;
  }

  const auto begin = std::partition_point(ranges_.begin(), ranges_.end(),
                                          [&](Range range) { return range.last + 1 < first; });
  Range merged{first, last};
  uint64_t held = 0;
  auto end = begin;
  for (; end != ranges_.end() && end->first <= last + 1; ++end) {
    merged = {std::min(merged.first, end->first), std::max(merged.last, end->last)};
    held += end->last - end->first + 1;
  }
  if (begin == end) {
    ranges_.insert(begin, merged);
  } else {
    *begin = merged;
    ranges_.erase(begin + 1, end);
  }
  return merged.last - merged.first + 1 - held;
}

uint64_t SeqRanges::close_first_hole() {
  return ranges_.size() < 2 ? 0 : add(ranges_[0].last, ranges_[1].first);
}

uint64_t SeqRanges::count() const {
  uint64_t total = 0;
  for (const Range range : ranges_) total += range.last - range.first + 1;
  return total;
}

}  // namespace tessera::journal
