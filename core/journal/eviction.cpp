#include "core/journal/eviction.hpp"

#include <map>
#include <unordered_map>

#include "core/journal/seq_ranges.hpp"

namespace tessera::journal {

std::vector<Loss> give_up_segment(const SegmentDirectory& segments, const Segment& segment,
                                  Cursor& cursor, bool itemise) {
  Position kept;
  cursor.update([&](Cursor::State& state) {
    kept = state.kept;
    state.kept = std::max(state.kept, segment.end());
    state.read = std::max(state.read, segment.end());
  });
  if (kept >= segment.end()) return {};
  const uint32_t first_unkept = kept.segment == segment.number ? kept.entry : 0;

  if (!itemise && (first_unkept == 0 || segment.losses == 0)) {
    cursor.count_dropped(segment.entries - first_unkept -
                         std::min(segment.losses, segment.entries));
    return {};
  }

  // Loss records in the evicted segment are appended again, so that they still reach the
  // collector. They merge with their neighbours, and so do not pile up.
  std::map<std::tuple<uint64_t, std::string, std::string>, std::pair<SetPtr, SeqRanges>> lost;
  std::unordered_map<SetPtr, SeqRanges*> by_declaration;
  const auto add = [&](const SetPtr& set, uint64_t first, uint64_t last) {
    if (!itemise) return;
    SeqRanges*& seqs = by_declaration[set];
    if (seqs == nullptr) {
      seqs = &lost.try_emplace({set->epoch, set->name, set->producer.name}, set, SeqRanges())
                  .first->second.second;
    }
    seqs->add(first, last);
  };
  uint64_t samples = segment.entries - first_unkept;
  try {
    SegmentReader reader = segments.read(segment.number);
    while (const codec::Entry entry = reader.next(segment.bytes)) {
      if (reader.entries_read() <= first_unkept) continue;
      if (entry.sample != nullptr) {
        add(entry.sample->set, entry.sample->seq, entry.sample->seq);
      } else {
        add(entry.loss->set, entry.loss->first, entry.loss->last);
        --samples;
      }
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // What cannot be read is counted all the same, and shows upstream as a hole.
  }
  cursor.count_dropped(samples);

  std::vector<Loss> losses;
  for (const auto& [identity, set] : lost) {
    for (const auto [first, last] : set.second.ranges()) losses.push_back({set.first, first, last});
  }
  return losses;
}

}  // namespace tessera::journal
