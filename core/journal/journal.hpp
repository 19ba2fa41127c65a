#pragma once

#include <list>

#include "core/base/log.hpp"
#include "core/codec/encoder.hpp"
#include "core/journal/cursor.hpp"
#include "core/journal/recovery.hpp"
#include "core/journal/syncer.hpp"

namespace tessera::journal {

struct Options {
  std::string directory;
  uint64_t max_bytes = 0;
  /// Whether data is synced before sinks may read it and peers are told that it is held.
  bool durable = false;
};

/// The name of the sink that leads upstream. What it loses is reported there in loss records.
constexpr const char* forward_sink = "forward";

/// An append-only log of samples, each at most once, with a cursor per sink. One thread writes it.
class Journal {
 public:
  /// Recovers what the directory holds; the newest samples go to `on_recovered`. `on_readable` is
  /// called, in any thread, when more can be read.
  Journal(Options options, const std::vector<std::string>& sinks, const OnSample& on_recovered,
          std::function<void()> on_readable);

  /// False if the journal has had this sample before.
  bool append(const Sample& sample, const codec::EncodedRecord& encoded = {});
  void append(const Loss& loss);

  /// Writes what was appended. On failure it stays in memory, to be tried again, and fault() says
  /// why; until that clears, nothing more should be appended.
  bool flush();
  const std::string& fault() const { return fault_; }

  /// Flushes, and syncs without waiting for a group.
  void sync_soon();
  /// Flushes and syncs, starts a new segment, and saves all that a restart needs.
  void settle();

  /// Deletes the segments that every sink has passed, and then the oldest while over the size.
  void trim();

  /// Whether somebody has removed its directory, or the files that it is writing.
  bool was_removed() const;
  /// Writes the segments that are still open into the directory, which must be there again. The
  /// ledger and the cursors follow with the next trim() and settle().
  void restore_if_removed();

  /// Whether going on would soon evict what a working sink has yet to keep.
  bool nearly_full() const;

  /// The place after the last append(). It is held once segments().end() has reached it.
  Position end() const { return {open_.number, open_.entries + block_entries_}; }

  SegmentDirectory& segments() { return segments_; }
  Ledger& ledger() { return ledger_; }
  std::list<Cursor>& cursors() { return cursors_; }
  /// Makes it if there is none.
  Cursor& cursor(const std::string& sink);
  /// Notes where a store writes. If that is new for it, and a store that is gone wrote there, it
  /// counts as that one, renamed.
  void assign_destination(const std::string& sink, uint32_t digest);
  /// Their files stay, so a sink that comes back goes on where it was.
  void remove_cursors(const std::function<bool(const std::string& sink)>& is_gone);

  uint64_t size() const { return closed_bytes_ + open_.bytes; }
  /// What is appended, and that sinks may not read yet.
  Distance unpublished() const;
  void set_max_size(uint64_t bytes) { options_.max_bytes = bytes; }
  uint64_t max_size() const { return options_.max_bytes; }
  uint64_t damaged_bytes() const { return recovered_.damaged_bytes; }
  /// How long an outage the journal would ride out at its recent rate. Nothing until it can tell.
  std::optional<Nanos> endurance() const;

 private:
  void save_cursors();
  void entry_added();
  void write_block();
  uint64_t segment_size() const;
  void start_segment();
  void save_checkpoint(const std::string& checkpoint, uint32_t first_open);
  void checkpoint();
  void delete_oldest(const Segment& oldest);

  Options options_;
  Fd lock_;
  SegmentDirectory segments_;
  Ledger ledger_;
  Recovered recovered_;
  std::list<Cursor> cursors_;
  std::function<void()> on_readable_;

  codec::Encoder encoder_{codec::journal_limits};
  std::string block_;
  uint32_t block_entries_ = 0;
  Segment open_;
  std::shared_ptr<const Fd> file_;  // made by the segment's first write
  std::string path_;
  uint64_t closed_bytes_ = 0;
  Segment last_closed_;
  // The syncer's thread saves checkpoints too, but never while this one does.
  std::atomic<uint32_t> checkpointed_below_;
  std::atomic<bool> has_checkpoint_ = false;
  LimitedLog checkpoint_log_;
  std::string fault_;
  LimitedLog log_;

  Nanos opened_ = steady_now();
  uint64_t bytes_since_opened_ = 0;  // definitions and first samples left out

  std::optional<Syncer> syncer_;
};

}  // namespace tessera::journal
