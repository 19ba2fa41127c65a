#include "core/journal/cursor.hpp"

#include <cinttypes>
#include <cstdio>

#include "core/base/files.hpp"

namespace tessera::journal {
namespace {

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

}  // namespace

Cursor::Cursor(const Shelf& shelf, uint64_t journal_id, std::string name)
    : shelf_(shelf),
      journal_id_(journal_id),
      name_(std::move(name)),
      path_(shelf.directory() + "/" + name_ + ".cursor") {
  state_.kept = shelf.start();
  try {
    const std::string bytes = read_file(path_, 4096);
    ByteReader input(bytes);
    const bool same_journal = read_file_header(input, path_) == journal_id;
    const auto saved = input.word<Saved>();
    if (same_journal && saved.sum == saved.computed_sum()) {
      state_.kept = std::min(saved.kept, shelf.end());
      state_.dropped = saved.dropped;
      state_.last_loss = Nanos(saved.last_loss);
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the start is always safe
  }
  state_.read = state_.kept;
}

Cursor::State Cursor::state() const {
  const std::lock_guard lock(mutex_);
  return state_;
}

bool Cursor::working() const {
  const std::lock_guard lock(mutex_);
  if (!state_.fault.empty()) return false;
  return steady_now() - state_.last_sign_of_life < patience ||
         shelf_.after(state_.kept).entries == 0;
}

void Cursor::count_dropped(uint64_t samples) {
  if (samples == 0) return;
  const std::lock_guard lock(mutex_);
  state_.dropped += samples;
  state_.last_loss = wall_now();
}

void Cursor::save() {
  Saved saved{};
  update([&](const State& state) { saved = {state.kept, state.dropped, state.last_loss.count()}; });
  if (saved_ == std::pair(saved.kept, saved.dropped)) return;
  saved.sum = saved.computed_sum();
  if (!file_) {
    Fd file = open_file(path_, O_WRONLY | O_CREAT);
    write_at(file.get(), file_header(journal_id_), 0, path_);
    file_ = std::move(file);
  }
  write_at(file_.get(), {reinterpret_cast<const char*>(&saved), sizeof saved}, file_header_size,
           path_);
  saved_ = {saved.kept, saved.dropped};
}

void Cursor::forget_file() {
  file_.reset();
  saved_ = {};
}

std::string Cursor::to_text(Position position) const {
  return fmt::format("{:016x}:{}:{}", journal_id_, position.segment, position.entry);
}

std::optional<Position> Cursor::from_text(std::string_view text) const {
  uint64_t id = 0;
  Position position;
  const int fields = sscanf(std::string(text).c_str(), "%" SCNx64 ":%" SCNu32 ":%" SCNu32, &id,
                            &position.segment, &position.entry);
  return fields == 3 && id == journal_id_ ? std::optional(position) : std::nullopt;
}

}  // namespace tessera::journal
