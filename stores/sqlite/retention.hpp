// Keeping a database within its limits and its disk, and telling when that costs samples.
#pragma once

#include <tessera/store.hpp>

#include "stores/common/disk_forecast.hpp"
#include "stores/common/retention_clock.hpp"
#include "stores/sqlite/disk_room.hpp"
#include "stores/sqlite/pruner.hpp"
#include "stores/sqlite/saved_state.hpp"

namespace tessera::sqlite {

/// A layout with overflowing metrics must be placed again when this long has passed, which tells
/// that they are still in use.
constexpr std::chrono::minutes overflow_lease(10);

/// The constructor, and all from begin() to finish(), need a write transaction.
class Retention {
 public:
  Retention(const Database& database, const DiskRoom& room, const SavedState& state,
            stores::RetentionLimits limits);

  /// By the store's clock.
  std::chrono::nanoseconds now() const { return clock_.now(); }

  /// Whether the disk is so full that a transaction should delete before any adds.
  bool needs_room() const;

  /// Whether the last transaction left deleting undone, for lack of room in the -wal.
  bool was_cut_short() const { return was_cut_short_; }

  void begin();
  /// For each new sample. `rows` include its own, and `bytes` are an estimate.
  void note(const tessera_sample& sample, const std::string& table, int64_t rowid, int64_t rows,
            int64_t bytes);
  int64_t added_bytes() const { return added_bytes_; }
  /// Notes what has come, and deletes a bounded amount. Returns whether it deleted any.
  bool finish();

  StoreHealth health();

 private:
  int64_t used_bytes() const;
  void follow_schema();
  void mark();
  /// Removes what the catalogue says of samples that are gone.
  void tidy(Pruner& pruner);
  Allowance allowance() const;
  void make_room(Pruner& pruner, const Allowance& allowance);
  void shrink_file() const;

  const Database& database_;
  const DiskRoom& room_;
  const SavedState& state_;
  const stores::RetentionLimits limits_;
  const int64_t page_size_;
  Arrivals arrivals_;
  Floods floods_;
  stores::RetentionClock clock_;
  stores::DiskForecast forecast_;
  SampleTables tables_;
  std::optional<int64_t> schema_version_;
  std::optional<int64_t> data_version_;

  bool was_cut_short_ = false;
  int64_t used_at_begin_ = 0;
  int64_t added_rows_ = 0;
  int64_t added_bytes_ = 0;
  int64_t unmarked_bytes_ = 0;
  std::optional<std::chrono::nanoseconds> marked_at_;
  std::optional<std::chrono::nanoseconds> tidied_at_;

  uint64_t evicted_ = 0;
  std::string problem_;
  std::chrono::nanoseconds problem_at_{};
};

}  // namespace tessera::sqlite
