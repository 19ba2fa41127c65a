#pragma once

#include <string>

#include "analysis/prometheus/number_table.hpp"

namespace tessera::prometheus {

/// Numbers by key that outlive the daemon, as the series in Prometheus do. An entry that is not
/// used for a week is dropped. Times are by the steady clock.
class SavedTable : public NumberTable {
 public:
  /// Reads as much of the file as is there and whole.
  SavedTable(std::string path, Nanos now);

  /// Call it after each round of uses. It writes an urgent change at once, and any other within a
  /// minute. A failure is logged, and tried again.
  void save(Nanos now);

 private:
  std::string path_;
  Nanos written_{};
  bool failing_ = false;
};

}  // namespace tessera::prometheus
