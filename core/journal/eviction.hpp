#pragma once

#include <vector>

#include "core/journal/cursor.hpp"

namespace tessera::journal {

/// Moves a sink past a segment that is about to be deleted, and counts the samples that this costs
/// it. If `itemise`, returns them as losses, together with the segment's own loss records.
std::vector<Loss> give_up_segment(const SegmentDirectory& segments, const Segment& segment,
                                  Cursor& cursor, bool itemise);

}  // namespace tessera::journal
