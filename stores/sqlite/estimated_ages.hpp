// The ages of samples whose arrival was not noted, from their stamps. No single clock is believed,
// and in doubt a sample is taken to be young.
#pragma once

#include <chrono>
#include <map>
#include <string>

#include "stores/sqlite/sample_table.hpp"

namespace tessera::sqlite {

class AgeEstimator {
 public:
  AgeEstimator(const Database& database, SampleTables& tables);

  /// For some rowids, the least age of the samples up to there.
  std::map<int64_t, std::chrono::nanoseconds> ages(SampleTable& table) const;

 private:
  /// Each producer's latest stamp.
  using Stamps = std::map<std::string, int64_t>;

  /// Adds the believable stamps of the few samples that end at the rowid.
  void read_stamps(const SampleTable& table, int64_t rowid, Stamps& stamps) const;

  const Database& database_;
  int64_t now_ns_;
};

}  // namespace tessera::sqlite
