#include "stores/sqlite/retention.hpp"

#include <algorithm>
#include <utility>

#include "stores/sqlite/overflow.hpp"

namespace tessera::sqlite {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

/// What a commit may prune beyond twice the rows that it adds.
constexpr int64_t spare_pruned_rows = 20'000;
constexpr int64_t most_step_rows = 2000;
constexpr int64_t most_freed_pages = 4096;  // given back to the file system by one call

/// Arrivals are marked this often, and at each such part of max_age or of the data's size.
constexpr nanoseconds longest_unmarked = 1min;
constexpr int64_t least_marks = 64;

constexpr nanoseconds tidy_every = 10min;
/// A sample comes up to a lease after its overflowing metrics were recorded, and before its mark.
constexpr nanoseconds overflow_grace = overflow_lease + 1h;

/// As long as the daemon remembers other losses.
constexpr nanoseconds problem_remembered = 1h;

stores::RetentionClock saved_clock(const Database& database, const SavedState& state) {
  const std::string saved = state.get("clock");
  if (!saved.empty()) return stores::RetentionClock(saved);
  const int64_t latest = database.number("SELECT max(0, max(arrived_ns)) FROM tessera__arrivals");
  return stores::RetentionClock("", nanoseconds(latest));
}

/// Since the last reset. A page that is written twice counts twice.
int64_t pages_written(const Database& database, bool reset) {
  int pages = 0;
  int unused = 0;
  sqlite3_db_status(database.get(), SQLITE_DBSTATUS_CACHE_WRITE, &pages, &unused, reset ? 1 : 0);
  return pages;
}

}  // namespace

Retention::Retention(const Database& database, const DiskRoom& room, const SavedState& state,
                     stores::RetentionLimits limits)
    : database_(database),
      room_(room),
      state_(state),
      limits_(limits),
      page_size_(database.number("PRAGMA page_size")),
      arrivals_(database),
      floods_(database),
      clock_(saved_clock(database, state)),
      forecast_(state.get("forecast")) {
  begin();
  // Arrivals that were estimated just now mean nothing without the clock.
  if (state.get("clock").empty()) state.set("clock", clock_.save());
}

int64_t Retention::used_bytes() const {
  return (database_.number("PRAGMA page_count") - database_.number("PRAGMA freelist_count")) *
         page_size_;
}

bool Retention::needs_room() const {
  return limits_.any() && room_.is_tight() && used_bytes() > room_.most_data().value_or(INT64_MAX);
}

void Retention::follow_schema() {
  const int64_t version = database_.number("PRAGMA schema_version");
  if (std::exchange(schema_version_, version) != version) tables_ = sample_tables(database_);
}

void Retention::begin() {
  pages_written(database_, true);
  // This changes only with the commits of other connections.
  const int64_t version = database_.number("PRAGMA data_version");
  if (std::exchange(data_version_, version) != version) {
    follow_schema();
    arrivals_.reconcile(tables_, now());
  }
  used_at_begin_ = used_bytes();
  added_rows_ = added_bytes_ = 0;
}

void Retention::note(const tessera_sample& sample, const std::string& table, int64_t rowid,
                     int64_t rows, int64_t bytes) {
  added_rows_ += rows;
  added_bytes_ += bytes;
  if (limits_.any()) floods_.note(sample.producer, sample.time_ns, table, rowid, bytes);
}

bool Retention::finish() {
  follow_schema();
  const int64_t used = used_bytes();
  const int64_t grown = std::max<int64_t>(used - used_at_begin_, 0);
  floods_.save(
      now(), static_cast<double>(grown) / static_cast<double>(std::max<int64_t>(added_bytes_, 1)));
  unmarked_bytes_ += grown;
  const nanoseconds mark_every =
      std::min(longest_unmarked, limits_.max_age.value_or(nanoseconds::max()) / least_marks);
  if (!marked_at_ || now() - *marked_at_ >= mark_every || unmarked_bytes_ > used / least_marks)
    mark();

  Allowance left = allowance();
  Pruner pruner(tables_, arrivals_, floods_, left);
  if (limits_.max_age) pruner.expire(now() - *limits_.max_age);
  if (limits_.any()) make_room(pruner, left);
  if (limits_.max_bytes) shrink_file();

  if (left.was_used) tidy(pruner);
  const int64_t kept = used_bytes();
  forecast_.observe(now(), kept, std::max<int64_t>(used - kept, 0));
  was_cut_short_ = left.is_out_of_room;
  return left.was_used;
}

void Retention::tidy(Pruner& pruner) {
  if (tidied_at_ && now() - *tidied_at_ < tidy_every) return;
  tidied_at_ = now();
  floods_.tidy(tables_, now());
  if (const std::optional<nanoseconds> oldest = pruner.oldest_arrival())
    forget_overflow(database_, *oldest - overflow_grace);
}

void Retention::mark() {
  marked_at_ = now();
  unmarked_bytes_ = 0;
  arrivals_.mark(tables_, *marked_at_);
  state_.set("clock", clock_.save());
  state_.set("forecast", forecast_.save());
}

Allowance Retention::allowance() const {
  // Even of the widest rows, one step takes only a small share of a small database.
  const int64_t size =
      std::min(limits_.max_bytes.value_or(INT64_MAX), room_.most_data().value_or(INT64_MAX));
  Allowance allowed{2 * added_rows_ + spare_pruned_rows,
                    std::clamp<int64_t>(size >> 18, 1, most_step_rows)};
  if (!room_.is_tight()) return allowed;
  // At worst each row has a page of its table and one of its index to itself.
  allowed.step_rows = std::clamp<int64_t>(room_.wal_room() / 16 / page_size_, 1, allowed.step_rows);
  allowed.has_room = [this] {
    database_.check(sqlite3_db_cacheflush(database_.get()));
    return pages_written(database_, false) * page_size_ < room_.wal_room() / 2;
  };
  return allowed;
}

void Retention::make_room(Pruner& pruner, const Allowance& allowance) {
  // A tenth stays free, so that the next commit reuses pages and the file need not grow.
  const int64_t by_option =
      limits_.max_bytes ? *limits_.max_bytes - *limits_.max_bytes / 10 : INT64_MAX;
  const int64_t most = std::min(by_option, room_.most_data().value_or(INT64_MAX));
  std::string flooder;
  int64_t of_floods = 0;
  int64_t of_oldest = 0;
  while (allowance.is_left() && used_bytes() > most) {
    if (const std::optional<Flood> flood = floods_.worst(tables_, arrivals_, most)) {
      of_floods += pruner.remove(*flood);
      flooder = flood->producer;
      continue;
    }
    std::optional<int64_t> samples = pruner.remove_oldest();
    if (!samples) {
      mark();
      samples = pruner.remove_oldest();
    }
    if (!samples) break;
    of_oldest += *samples;
  }

  // To lose the oldest is all that max_size alone asks for.
  const bool is_early = most < by_option || limits_.max_age;
  evicted_ += of_floods + (is_early ? of_oldest : 0);
  if (of_floods == 0 && (!is_early || of_oldest == 0)) return;
  problem_ = most < by_option  ? "its disk is full, so it deletes samples before their time"
             : limits_.max_age ? "it is at max_size, so it deletes samples before max_age"
                               : "it is at max_size, so it deletes samples";
  if (of_floods > 0)
    problem_ += ", first those of " + flooder + ", which sends far more than others";
  problem_at_ = now();
}

void Retention::shrink_file() const {
  int64_t excess = database_.number("PRAGMA page_count") - *limits_.max_bytes / page_size_;
  // To move a page also changes those that point to it, and those that it points to.
  excess = std::min({excess, most_freed_pages, room_.wal_room() / 32 / page_size_});
  if (excess > 0) database_.execute("PRAGMA incremental_vacuum(" + std::to_string(excess) + ")");
}

StoreHealth Retention::health() {
  StoreHealth health{.evicted = std::exchange(evicted_, 0)};
  if (now() - problem_at_ < problem_remembered) health.problem = problem_;
  if (const std::optional<int64_t> most = limits_.any() ? room_.most_data() : room_.capacity())
    health.full_in = forecast_.full_in(*most - used_bytes(), limits_);
  return health;
}

}  // namespace tessera::sqlite
