#pragma once

#include <optional>

#include "core/journal/cursor.hpp"

namespace tessera::journal {

/// Reads the journal for one sink, in any one thread. It passes over what was evicted, and over
/// what is damaged, which it counts against the sink.
class Reader {
 public:
  Reader(SegmentDirectory& segments, Cursor& cursor) : segments_(segments), cursor_(cursor) {}

  void seek(Position position);

  /// The next entry, or none at the end. Throws only if the system is short of resources.
  codec::Entry next();

  Position position() const { return position_; }
  /// The size of the blocks that its entries came from.
  uint64_t bytes_read() const { return bytes_read_; }

  /// Tells the cursor how far this has read.
  void report();

 private:
  /// Finds more to read. False at the end.
  bool advance();
  codec::Entry read_entry();
  void note_damage(const std::exception& cause);

  SegmentDirectory& segments_;
  Cursor& cursor_;
  Position position_;
  Segment segment_;
  std::optional<SegmentReader> file_;
  uint64_t bytes_read_ = 0;
  uint64_t values_read_ = 0;
  bool damaged_ = false;
  uint32_t last_counted_segment_ = 0;
};

}  // namespace tessera::journal
