// Samples that one node sent far faster than the others do. Where they take more than that node's
// share of a full store, they go before anybody's history.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>

#include "stores/sqlite/arrivals.hpp"

namespace tessera::sqlite {

/// A stretch of a table in which one producer's samples came as a flood.
struct Flood {
  int64_t id;
  std::string producer;
  std::string table;
  int64_t first_rowid;
  int64_t last_rowid;
  int64_t bytes;
};

/// Keeps tessera__senders and tessera__floods. Times are by the store's clock, and all but note()
/// need a write transaction.
class Floods {
 public:
  /// Makes the tables if they are missing.
  explicit Floods(const Database& database);

  /// For each new sample. Its size is an estimate.
  void note(const char* producer, int64_t time_ns, const std::string& table, int64_t rowid,
            int64_t bytes);
  /// Records what was noted. `scale` turns the estimates into real bytes.
  void save(std::chrono::nanoseconds now, double scale);
  /// Drops the senders that have long been silent, and the floods that are deleted.
  void tidy(SampleTables& tables, std::chrono::nanoseconds now);

  /// The oldest flood of the producer whose floods most exceed its share of `store_bytes`, if any.
  std::optional<Flood> worst(SampleTables& tables, Arrivals& arrivals, int64_t store_bytes);
  /// For after the flood's samples up to this rowid were deleted.
  void follow_removal(const Flood& flood, int64_t last_rowid);

 private:
  /// Rates are in bytes for each window of the sender's own stamps. So neither a backlog nor a
  /// silence changes them, and neither does a clock that is off.
  struct Sender {
    int64_t window = 0;
    int64_t window_bytes = 0;
    int64_t rate = 0;
    int64_t windows = 0;
    int64_t calm_rate = 0;   ///< In its last window without a flood. 0 until that is known.
    int64_t usual_rate = 0;  ///< The lower of two such windows. 0 until one is known.
    int64_t saved_rate = 0;
    std::chrono::nanoseconds saved_at{};
    bool was_heard = false;  ///< Since the last save().
  };
  struct Stretch {
    int64_t first_rowid;
    int64_t last_rowid;
    int64_t bytes;
  };

  void set_rate(Sender& sender, int64_t rate);
  bool is_flooding(const Sender& sender) const;
  /// Without what has been deleted from their start.
  std::vector<Flood> stored(SampleTables& tables);

  const Database& database_;
  std::unordered_map<std::string, Sender> senders_;
  std::vector<std::pair<const std::string, Sender>*> heard_;
  int64_t total_rate_ = 0;
  std::string name_;
  std::map<std::pair<std::string, std::string>, Stretch> noted_;  ///< By producer and table.
  Statement list_;
  Statement shorten_;
};

}  // namespace tessera::sqlite
