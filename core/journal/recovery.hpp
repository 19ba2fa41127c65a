// What a journal remembers across restarts, and how it is found again.
#pragma once

#include <functional>

#include "core/journal/ledger.hpp"
#include "core/journal/segment_directory.hpp"

namespace tessera::journal {

using OnSample = std::function<void(const Sample&)>;

struct Recovered {
  uint64_t id = 0;
  uint32_t next_segment = 1;
  uint32_t checkpointed_below = 0;
  uint64_t damaged_bytes = 0;
};

/// Fills `segments` and `ledger` from the checkpoint and the segments after it, keeping all that is
/// whole. The samples of the newest segments go to `on_sample`.
Recovered recover(SegmentDirectory& segments, Ledger& ledger, const OnSample& on_sample);

std::string checkpoint_path(const SegmentDirectory& segments);

/// The content of that file. The ledger must cover the closed segments exactly.
std::string encode_checkpoint(std::deque<Segment> segments, const Ledger::Snapshot& ledger,
                              uint64_t id);

}  // namespace tessera::journal
