#include "core/journal/cursor.hpp"

#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <utility>

#include "core/base/files.hpp"

namespace tessera::journal {
namespace {

constexpr std::string_view file_suffix = ".cursor";

/// A sink that has work and shows no progress for this long is stuck.
constexpr Nanos patience = 30s;

/// A sink's file, after the file header. It is small enough to be rewritten whole or not at all.
struct Saved {
  Position kept;
  uint64_t dropped;
  int64_t last_loss;
  uint64_t sum;

  uint64_t computed_sum() const {
    return checksum({reinterpret_cast<const char*>(this), offsetof(Saved, sum)});
  }
};

/// The rest of a sink's file. A file from an older release ends before this part.
struct SavedCount {
  uint64_t given;
  uint64_t sum;

  uint64_t computed_sum(const Saved& saved) const {
    return saved.sum ^ checksum({reinterpret_cast<const char*>(&given), sizeof given});
  }
};

/// What follows SavedCount. Both are 0 if the sink has no destination.
struct SavedDestination {
  uint32_t digest;
  uint32_t complement;
};

struct StoreCursor {
  Position position;
  std::optional<uint64_t> given;  ///< Older texts lack it.
};

std::string cursor_path(const SegmentDirectory& segments, const std::string& sink) {
  return fmt::format("{}/{}{}", segments.path(), sink, file_suffix);
}

/// Nothing if the text is not a position in this journal.
std::optional<StoreCursor> parse_cursor(const std::string& text, uint64_t journal_id) {
  uint64_t id = 0;
  Position position;
  uint64_t given = 0;
  const int fields = sscanf(text.c_str(), "%" SCNx64 ":%" SCNu32 ":%" SCNu32 ":%" SCNu64, &id,
                            &position.segment, &position.entry, &given);
  if (fields < 3 || id != journal_id) return std::nullopt;
  return StoreCursor{position, fields == 4 ? std::optional(given) : std::nullopt};
}

/// Counts the samples from the start of segment `first` up to `end`. Loss records do not count.
uint64_t samples_before(const SegmentDirectory& segments, uint32_t first, Position end) {
  uint64_t samples = 0;
  for (const Segment& segment : segments.all()) {
    if (segment.number < first || segment.start() >= end) continue;
    if (segment.number < end.segment) {
      samples += segment.entries - std::min(segment.losses, segment.entries);
      continue;
    }
    samples += end.entry;
    if (segment.losses == 0) continue;
    try {
      SegmentReader reader(segment_path(segments.path(), segment.number));
      for (codec::Entry entry;
           reader.entries_read() < end.entry && (entry = reader.next(segment.bytes));)
        samples -= entry.sample == nullptr ? 1 : 0;
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the replay counts damage
    }
  }
  return samples;
}

}  // namespace

Cursor::Cursor(const SegmentDirectory& segments, uint64_t journal_id, std::string name)
    : segments_(segments),
      journal_id_(journal_id),
      name_(std::move(name)),
      path_(cursor_path(segments, name_)) {
  state_.read = state_.kept = segments.start();
  if (!path_exists(path_)) return;
  try {
    const std::string bytes = read_file(path_, 4096);
    ByteReader input(bytes);
    const bool same_journal = read_file_header(input, path_) == journal_id;
    const auto saved = input.word<Saved>();
    if (same_journal && saved.sum == saved.computed_sum()) {
      state_.kept = std::min(saved.kept, segments.end());
      state_.dropped = saved.dropped;
      state_.last_loss = Nanos(saved.last_loss);
      const auto count = input.word<SavedCount>();
      if (count.sum == count.computed_sum(saved)) state_.given = count.given;
      const auto destination = input.word<SavedDestination>();
      if (destination.digest == ~destination.complement) destination_ = destination.digest;
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the start is always safe
  }
  state_.read = state_.kept;
}

std::vector<std::string> Cursor::saved_names(const SegmentDirectory& segments) {
  std::vector<std::string> names;
  for (const std::string& file : list_directory(segments.path())) {
    if (file.ends_with(file_suffix))
      names.push_back(file.substr(0, file.size() - file_suffix.size()));
  }
  return names;
}

Cursor::State Cursor::state() const {
  const std::lock_guard lock(mutex_);
  return state_;
}

bool Cursor::working() const {
  const std::lock_guard lock(mutex_);
  if (!state_.fault.empty()) return false;
  return steady_now() - state_.last_sign_of_life < patience ||
         segments_.after(state_.kept).entries == 0;
}

void Cursor::count_dropped(uint64_t samples) {
  if (samples == 0) return;
  const std::lock_guard lock(mutex_);
  state_.dropped += samples;
  state_.last_loss = wall_now();
}

void Cursor::save() {
  const std::lock_guard lock(file_mutex_);
  Saved saved{};
  SavedCount count{};
  update([&](const State& state) {
    saved = {state.kept, state.dropped, state.last_loss.count()};
    count.given = state.given;
  });
  const std::tuple content(saved.kept, saved.dropped, count.given, destination_);
  if (saved_ == content) return;
  saved.sum = saved.computed_sum();
  count.sum = count.computed_sum(saved);
  if (!file_) {
    Fd file = open_file(path_, O_WRONLY | O_CREAT);
    write_at(file.get(), file_header(journal_id_), 0, path_);
    file_ = std::move(file);
  }
  std::string bytes;
  put_word(bytes, saved);
  put_word(bytes, count);
  put_word(bytes,
           destination_ ? SavedDestination{*destination_, ~*destination_} : SavedDestination{});
  write_at(file_.get(), bytes, file_header_size, path_);
  saved_ = content;
}

std::optional<uint32_t> Cursor::destination() const {
  const std::lock_guard lock(file_mutex_);
  return destination_;
}

void Cursor::set_destination(uint32_t digest) {
  const std::lock_guard lock(file_mutex_);
  destination_ = digest;
  rename_.reset();
}

void Cursor::begin_rename(const Cursor& former) {
  const State reached = former.state();
  const Rename rename{former.name_, former.destination()};
  update([&](State& state) {
    // An earlier try may have counted drops since. A new cursor is at the start, and has none.
    if (reached.kept >= state.kept || state.dropped == 0) state = reached;
  });
  const std::lock_guard lock(file_mutex_);
  destination_.reset();
  rename_ = rename;
}

std::optional<std::string> Cursor::former_name() const {
  const std::lock_guard lock(file_mutex_);
  return rename_ ? std::optional(rename_->former_name) : std::nullopt;
}

void Cursor::finish_rename() {
  std::unique_lock lock(file_mutex_);
  if (!rename_) return;
  const Rename rename = *rename_;
  rename_.reset();
  destination_ = rename.destination;
  lock.unlock();
  save();
  unlink(cursor_path(segments_, rename.former_name).c_str());
}

void Cursor::forget_file() {
  const std::lock_guard lock(file_mutex_);
  file_.reset();
  saved_ = {};
}

std::string Cursor::to_text(Position position, uint64_t given) const {
  return fmt::format("{:016x}:{}:{}:{}", journal_id_, position.segment, position.entry, given);
}

std::optional<Cursor::Gap> Cursor::resume(std::string_view text) {
  const std::optional<StoreCursor> parsed = parse_cursor(std::string(text), journal_id_);
  const std::lock_guard lock(mutex_);
  // If a store took samples from this journal but names another, it predates this journal.
  if (!parsed && (text.empty() || state_.given == 0)) return std::nullopt;
  const StoreCursor own = parsed.value_or(StoreCursor{});
  const Position start = segments_.start();
  // Going back before the start would count evicted samples a second time.
  const Position kept = std::exchange(
      state_.kept, std::clamp(own.position, std::min(state_.kept, start), segments_.end()));
  const uint64_t given = std::exchange(state_.given, own.given.value_or(0));
  if (own.position >= std::min(kept, start)) return std::nullopt;

  const uint64_t accounted = state_.given + samples_before(segments_, start.segment, kept);
  const Gap gap{given - std::min(given, accounted), own.given.has_value()};
  // Without counts, only the drops can show that the journal moved on while the store lagged.
  if (gap.samples == 0 && (gap.is_exact || (given == 0 && state_.dropped > 0))) return std::nullopt;
  state_.dropped += gap.samples;
  state_.last_loss = wall_now();
  return gap;
}

}  // namespace tessera::journal
