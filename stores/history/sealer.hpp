#pragma once

#include <span>

#include "stores/common/retention_clock.hpp"
#include "stores/history/day_writer.hpp"

namespace tessera::history {

/// An hour or a slot of one node, whose rollups are out of date.
struct Pending {
  Nanos length;
  Nanos start;
  std::string node;
};

/// Finishes hours: it moves their samples from the head into the days' files, as blocks, and makes
/// their rollups. Before that, it rolls up the figures of each slot, which are asked for the most.
/// Every step can be repeated, so a crash between two files' commits does no harm.
class Sealer {
 public:
  /// `head` and `clock` must outlive it. A batch and a -wal file take about `batch_bytes`.
  Sealer(std::string directory, WriteFile& head, const stores::RetentionClock& clock,
         int64_t batch_bytes)
      : directory_(std::move(directory)),
        head_(head),
        clock_(clock),
        batch_bytes_(batch_bytes),
        days_(directory_, batch_bytes) {}

  /// What no more samples are expected for. The slots come first.
  std::vector<Pending> due();
  /// The hours that end by this time, whether or not they are due.
  std::vector<Pending> hours_until(Nanos time);

  /// Does the first few, for about a second, and returns how many. The caller holds the StoreLock.
  size_t seal_some(std::span<const Pending> work);

  /// Deletes some of the head's rows that nothing needs any more. Returns whether it has more to
  /// do. The file shrinks if it is then nearly empty, or with `shrinks`.
  bool tidy_some(bool shrinks);

  /// Makes every hour of a day's raw samples due, so that rollups which are lost are made again.
  void mark_day(Nanos start);
  bool has_marked_a_day() const { return has_marked_a_day_; }

  DayWriter& days() { return days_; }

  /// What it has met since the last call.
  std::vector<Damage> take_damage() { return std::exchange(damage_, {}); }
  /// In all tiers together, of the hours that it has finished.
  double bytes_per_value() const { return bytes_ / values_; }

 private:
  struct Done {
    const Pending& pending;
    int64_t last_row;
    std::array<Replacement, 3> replacements;
  };

  /// Returns whether a file was set aside, so that the batch must be made again.
  bool note_damage(const std::vector<Damage>& damage);
  /// Returns the names of the files that it wrote, or nothing if it set one aside.
  std::optional<std::vector<std::string>> write_days(Nanos time, const std::vector<Done>& batch);
  void write_head(const std::vector<Done>& batch, const std::vector<std::string>& written);
  void remove_chains(const std::string& node, Nanos start, std::optional<int64_t> first_later_row);

  std::string directory_;
  WriteFile& head_;
  const stores::RetentionClock& clock_;
  int64_t batch_bytes_;
  DayWriter days_;
  std::vector<Damage> damage_;
  bool has_sealed_ = true;
  bool has_marked_a_day_ = false;
  bool is_shrinking_ = false;
  int64_t first_needed_row_ = 0;
  /// They begin with what a modelled site takes.
  double values_ = 1e6;
  double bytes_ = 0.3e6;
};

}  // namespace tessera::history
