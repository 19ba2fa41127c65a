// Choosing which samples go. Each call deletes a few whole samples, and needs a write transaction.
#pragma once

#include <chrono>
#include <functional>

#include "stores/sqlite/floods.hpp"

namespace tessera::sqlite {

/// How much one transaction may delete, so that it stays short and fits on the disk.
struct Allowance {
  int64_t rows;
  int64_t step_rows;               ///< From one table at a time.
  std::function<bool()> has_room;  ///< Asked after each step, if set.
  bool was_used = false;
  bool is_out_of_room = false;

  bool is_left() const { return rows > 0 && !is_out_of_room; }
  void use(int64_t deleted_rows);
};

class Pruner {
 public:
  Pruner(SampleTables& tables, Arrivals& arrivals, Floods& floods, Allowance& allowance)
      : tables_(tables), arrivals_(arrivals), floods_(floods), allowance_(allowance) {}

  /// Deletes what had come by this time, as far as the allowance goes.
  void expire(std::chrono::nanoseconds arrived_by);

  /// When the oldest marked sample came.
  std::optional<std::chrono::nanoseconds> oldest_arrival();
  /// Deletes some of the marked samples that came first. Returns how many, or nothing if there
  /// are none.
  std::optional<int64_t> remove_oldest();
  /// Deletes some of the flood's first samples, and returns how many.
  int64_t remove(const Flood& flood);

 private:
  SampleTable::Removed remove(SampleTable& table, const SampleTable::Selection& selection);

  SampleTables& tables_;
  Arrivals& arrivals_;
  Floods& floods_;
  Allowance& allowance_;
};

}  // namespace tessera::sqlite
