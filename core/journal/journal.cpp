#include "core/journal/journal.hpp"

#include <sys/file.h>

#include <algorithm>
#include <filesystem>

#include "core/base/file_identity.hpp"
#include "core/base/files.hpp"
#include "core/base/units.hpp"
#include "core/journal/eviction.hpp"

namespace tessera::journal {
namespace {

constexpr size_t full_block = 64 << 10;

/// Blocks until the previous worker has released the lock: it may take a moment to exit.
Fd lock_directory(const std::string& path) {
  make_directories(path);
  Fd directory = open_file(path, O_RDONLY | O_DIRECTORY);
  while (flock(directory.get(), LOCK_EX) != 0) {
    if (errno != EINTR) throw_errno("cannot lock " + path);
  }
  return directory;
}

/// A new directory outlives a power cut only once its parent is synced. One that this user cannot
/// open, or that cannot be synced, was not written by the daemon.
void sync_ancestors(const std::string& path) {
  for (std::string above = absolute_path(path); above != "/";) {
    above = parent_of(above);
    if (const Fd directory{open(above.c_str(), O_RDONLY | O_CLOEXEC)}) fsync(directory.get());
  }
}

}  // namespace

Journal::Journal(Options options, const std::vector<std::string>& sinks,
                 const OnSample& on_recovered, std::function<void()> on_readable)
    : options_(std::move(options)),
      lock_(lock_directory(options_.directory)),
      segments_(options_.directory),
      recovered_(recover(segments_, ledger_, on_recovered)),
      on_readable_(std::move(on_readable)),
      block_(block_header_size, '\0'),
      open_{.number = recovered_.next_segment},
      checkpointed_below_(recovered_.checkpointed_below) {
  for (const Segment& segment : segments_.all()) {
    closed_bytes_ += segment.bytes;
    const std::string path = segment_path(options_.directory, segment.number);
    if (Fd file{open(path.c_str(), O_RDONLY | O_CLOEXEC)})
      segments_.keep_open(segment.number, std::make_shared<const Fd>(std::move(file)));
  }
  segments_.publish(open_);
  if (options_.durable) sync_ancestors(options_.directory);
  checkpoint();
  for (const std::string& sink : sinks) cursors_.emplace_back(segments_, recovered_.id, sink);
  if (options_.durable) syncer_.emplace(segments_, on_readable_);
}

Cursor& Journal::cursor(const std::string& sink) {
  const auto found = std::ranges::find(cursors_, sink, &Cursor::name);
  return found != cursors_.end() ? *found : cursors_.emplace_back(segments_, recovered_.id, sink);
}

void Journal::assign_destination(const std::string& sink, uint32_t digest) {
  Cursor& own = cursor(sink);
  if (own.destination() == digest) return;
  std::list<Cursor> formers;
  for (const std::string& name : Cursor::saved_names(segments_)) {
    if (std::ranges::count(cursors_, name, &Cursor::name) > 0) continue;
    const Cursor& gone = formers.emplace_back(segments_, recovered_.id, name);
    // A store that only changes its options does not go back in the journal.
    const bool is_behind = own.destination() && gone.state().kept < own.state().kept;
    if (gone.destination() != digest || is_behind) formers.pop_back();
  }
  const auto former =
      std::ranges::max_element(formers, {}, [](const Cursor& one) { return one.state().kept; });
  former == formers.end() ? own.set_destination(digest) : own.begin_rename(*former);
  save_cursors();
}

void Journal::remove_cursors(const std::function<bool(const std::string&)>& is_gone) {
  save_cursors();
  cursors_.remove_if([&](const Cursor& cursor) { return is_gone(cursor.name()); });
}

void Journal::save_cursors() try {
  for (Cursor& cursor : cursors_) cursor.save();
} catch (const std::system_error& error) {
  log_(error.what());
}

Distance Journal::unpublished() const {
  const Segment newest = segments_.from(open_.number);
  Distance distance{open_.entries + block_entries_, open_.bytes + block_.size()};
  // The segment before may still wait for its last sync.
  if (newest.number != open_.number) {
    distance.entries += last_closed_.entries;
    distance.bytes += last_closed_.bytes;
  }
  return {distance.entries - newest.entries, distance.bytes - newest.bytes};
}

bool Journal::append(const Sample& sample, const codec::EncodedRecord& encoded) {
  if (!ledger_.enter(sample.set, sample.seq, sample.time)) return false;
  const size_t size_before = block_.size();
  const size_t overhead_before = encoder_.overhead();
  encoder_.add(sample, block_, encoded);
  if (encoder_.overhead() == overhead_before) bytes_since_opened_ += block_.size() - size_before;
  entry_added();
  return true;
}

void Journal::append(const Loss& loss) {
  ledger_.enter(loss);
  encoder_.add(loss, block_);
  ++open_.losses;
  entry_added();
}

void Journal::entry_added() {
  ++block_entries_;
  if (block_.size() >= std::min<uint64_t>(full_block, segment_size()) && fault_.empty()) flush();
}

bool Journal::flush() {
  if (block_entries_ == 0) return true;
  try {
    write_block();
  } catch (const std::system_error& error) {
    log_(fault_ = error.what());
    return false;
  }
  if (!fault_.empty()) log_("the journal can be written again");
  fault_.clear();

  const bool ends_segment =
      open_.bytes >= segment_size() || segments_.new_segment_wanted.exchange(false);
  if (!ends_segment && !syncer_) segments_.publish(open_, block_);
  block_.resize(block_header_size);
  if (ends_segment) {
    start_segment();
  } else if (syncer_) {
    syncer_->written(file_, open_);
  } else {
    on_readable_();
  }
  return true;
}

void Journal::write_block() {
  if (!file_) {
    path_ = segment_path(options_.directory, open_.number);
    auto file = std::make_shared<const Fd>(open_file(path_, O_RDWR | O_CREAT | O_TRUNC));
    write_at(file->get(), file_header(recovered_.id), 0, path_);
    if (syncer_) syncer_->created_in(open_file(options_.directory, O_RDONLY | O_DIRECTORY));
    segments_.keep_open(open_.number, file);
    file_ = std::move(file);
    open_.bytes = file_header_size;
  }
  seal_block(block_, open_.entries, block_entries_);
  write_at(file_->get(), block_, open_.bytes, path_);
  open_.bytes += block_.size();
  open_.entries += std::exchange(block_entries_, 0);
  bytes_since_opened_ += block_header_size;
}

/// Segments are small, so that an eviction drops little and a restart decodes little. But they must
/// be large compared with the definitions and first samples that each one repeats.
uint64_t Journal::segment_size() const {
  const uint64_t usual = std::min<uint64_t>(options_.max_bytes / 32, 32 << 20);
  return std::max(usual, std::min<uint64_t>(8 * encoder_.overhead(), options_.max_bytes / 8));
}

/// Closes the open segment. On a durable journal the syncer's thread then syncs it, and encodes and
/// saves the checkpoint, so that the writer waits for none of that.
void Journal::start_segment() {
  // A disk that is a whole segment behind must hold up the writer, or nothing would bound the
  // journal.
  if (syncer_) syncer_->wait_until_closed();
  last_closed_ = std::exchange(open_, {.number = open_.number + 1});
  last_closed_.closed = true;
  closed_bytes_ += last_closed_.bytes;
  encoder_ = codec::Encoder(codec::journal_limits);

  std::deque<Segment> all = segments_.all();
  all.back() = last_closed_;
  all.push_back(open_);
  auto close = [this, closed = last_closed_, next = open_, all = std::move(all),
                ledger = ledger_.snapshot()] {
    segments_.publish(closed, next);
    on_readable_();
    save_checkpoint(encode_checkpoint(all, ledger, recovered_.id), next.number);
  };
  syncer_ ? syncer_->close(std::move(file_), std::move(close)) : close();
  file_.reset();
}

void Journal::checkpoint() {
  save_checkpoint(encode_checkpoint(segments_.all(), ledger_.snapshot(), recovered_.id),
                  open_.number);
}

void Journal::save_checkpoint(const std::string& checkpoint, uint32_t first_open) try {
  replace_file(checkpoint_path(segments_), checkpoint, options_.durable);
  checkpointed_below_ = first_open;
  has_checkpoint_ = true;
} catch (const std::system_error& error) {
  checkpoint_log_(error.what());
}

void Journal::sync_soon() {
  if (flush() && syncer_) syncer_->hurry();
}

void Journal::settle() {
  if (flush() && file_) start_segment();
  if (syncer_) syncer_->wait_until_closed();
}

void Journal::trim() {
  save_cursors();

  // A failed checkpoint can be retried only while the ledger holds nothing newer.
  if (checkpointed_below_ < open_.number && end() == open_.start() &&
      !(syncer_ && syncer_->is_closing()))
    checkpoint();

  // The losses that an eviction appends can fill a tiny journal again, so stop at this segment.
  const uint32_t newest = open_.number;
  for (Segment oldest = segments_.oldest(); oldest.number < newest && oldest.closed;
       oldest = segments_.oldest()) {
    const bool needed = std::any_of(cursors_.begin(), cursors_.end(), [&](Cursor& cursor) {
      bool behind = false;
      cursor.update([&](const Cursor::State& state) { behind = state.kept < oldest.end(); });
      return behind;
    });
    // Until the checkpoint covers a segment, it is the only record of which samples came.
    const bool covered = oldest.number < checkpointed_below_;
    if ((needed || !covered) && size() + segment_size() / 2 <= options_.max_bytes) return;
    delete_oldest(oldest);
  }
}

void Journal::delete_oldest(const Segment& oldest) {
  for (Cursor& cursor : cursors_) {
    const uint64_t dropped_before = cursor.state().dropped;
    const bool reports_upstream = cursor.name() == forward_sink;
    const std::vector<Loss> losses = give_up_segment(segments_, oldest, cursor, reports_upstream);
    if (cursor.state().dropped > dropped_before) {
      log_(fmt::format("the journal is full at {}: dropping the oldest samples for {}",
                       format_size(options_.max_bytes), cursor.name()));
    }
    for (const Loss& loss : losses) append(loss);
  }
  flush();
  closed_bytes_ -= oldest.bytes;
  segments_.remove_oldest();  // first, or a reader would take the missing file for damage
  unlink(segment_path(options_.directory, oldest.number).c_str());
}

bool Journal::was_removed() const {
  return (has_checkpoint_ && is_missing(checkpoint_path(segments_))) ||
         (file_ && is_missing(path_));
}

void Journal::restore_if_removed() try {
  if (syncer_) syncer_->wait_until_closed();
  if (!was_removed()) return;
  if (!is_same_file(lock_.get(), options_.directory)) lock_ = lock_directory(options_.directory);
  if (options_.durable) sync_ancestors(options_.directory);
  for (Cursor& cursor : cursors_) cursor.forget_file();
  checkpointed_below_ = 0;
  // Sinks are still reading the removed files, so nothing may be appended to the copies.
  const bool is_flushed = flush();
  for (const auto& [number, removed] : segments_.open_files()) {
    const std::string path = segment_path(options_.directory, number);
    if (!is_missing(path)) continue;
    std::filesystem::copy_file(fmt::format("/proc/self/fd/{}", removed->get()), path);
    if (options_.durable) sync_or_die(open_file(path, O_RDONLY));
  }
  if (is_flushed) settle();
  log("the journal was removed, and has been written again");
} catch (const std::system_error& error) {
  log("cannot write the journal again: {}", error.what());
}

bool Journal::nearly_full() const {
  const uint64_t room_for_frames = std::min<uint64_t>(options_.max_bytes / 4, 16 << 20);
  if (size() + segment_size() + room_for_frames <= options_.max_bytes) return false;
  const Segment oldest = segments_.oldest();
  return oldest.closed && std::any_of(cursors_.begin(), cursors_.end(), [&](const Cursor& cursor) {
           return cursor.state().kept < oldest.end() && cursor.working();
         });
}

std::optional<Nanos> Journal::endurance() const {
  const Nanos elapsed = steady_now() - opened_;
  if (elapsed < 2s || bytes_since_opened_ == 0) return std::nullopt;
  // Just after an eviction a segment and a half are free, and each segment repeats its overhead.
  const auto segment = static_cast<double>(segment_size());
  const double usable = (static_cast<double>(options_.max_bytes) - 1.5 * segment) *
                        std::max(0.1, 1 - static_cast<double>(encoder_.overhead()) / segment);
  const double seconds = usable / static_cast<double>(bytes_since_opened_) * to_seconds(elapsed);
  return std::chrono::seconds(static_cast<int64_t>(std::min(seconds, 3e9)));
}

}  // namespace tessera::journal
