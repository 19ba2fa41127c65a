// Memory that all of a daemon's processes share, so that they can watch the samplers without a
// message or a wake-up. Times are nanoseconds on the steady clock.
#pragma once

#include <atomic>
#include <string>
#include <string_view>

#include <tessera/fd.hpp>

#include "core/base/clock.hpp"

namespace tessera::host {

/// One sampler instance's figures. Its host writes them.
struct Slot {
  std::atomic<int64_t> busy_since;  ///< 0 outside the plugin's code.
  std::atomic<int64_t> finished_at;
  std::atomic<int64_t> due_at;  ///< 0 if it has nothing to do.
  std::atomic<uint64_t> rounds;
  std::atomic<uint64_t> errors;
  std::atomic<uint64_t> missed_ticks;
  std::atomic<uint64_t> dropped;  ///< Samples for which the ring had no room.
  std::atomic<uint64_t> busy_ns;
  std::atomic<int64_t> bytes_grown;  ///< In the calls that were audited.
  std::atomic<int64_t> descriptors_grown;

  std::atomic<uint32_t> job_version;  ///< Odd while job_id is being written.
  std::atomic<int64_t> job_valid_until;
  std::atomic<bool> node_is_shared;
  std::atomic<char> job_id[256];
};

class Board {
 public:
  /// Twice the limit on samplers, since a reload can replace them all.
  static constexpr size_t slot_count = 512;

  static Fd create();
  explicit Board(int fd);

  Slot& slot(size_t index) const { return memory_->slots[index % slot_count]; }
  void clear(size_t index) const;

  /// Gives the job that a slot's sampler sees. It lapses, in case that sampler stops.
  void name_job(size_t index, std::string_view job_id, Nanos valid_until) const;
  /// The node's one job. Empty if no sampler names one, two disagree, or one sees several.
  void read_job(Nanos now, std::string& job_id) const;

 private:
  struct Memory {
    std::atomic<uint64_t> job_namers[slot_count / 64];
    Slot slots[slot_count];
  };

  Mapping mapping_;
  Memory* memory_;
};

}  // namespace tessera::host
