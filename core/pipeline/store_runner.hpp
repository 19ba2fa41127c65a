#pragma once

#include <atomic>
#include <thread>

#include "core/base/backoff.hpp"
#include "core/config/config.hpp"
#include "core/journal/reader.hpp"
#include "core/plugin/store_instance.hpp"

namespace tessera::pipeline {

/// Feeds one store from the journal, in a thread of its own: a failed store holds up no other.
class StoreRunner {
 public:
  /// The library must outlive the runner.
  StoreRunner(const Library& library, StoreConfig config, journal::SegmentDirectory& segments,
              journal::Cursor& cursor);
  ~StoreRunner();

  /// Asks it to store what the journal holds and end, by `deadline` at the latest.
  void stop(Nanos deadline);
  bool is_stopping() const { return stopping_; }
  bool finished() const { return finished_; }
  /// Once it has finished, whether it had stored all that the journal held.
  bool has_caught_up() const { return has_caught_up_; }
  const StoreConfig& config() const { return config_; }

 private:
  /// What has been written since the last commit.
  struct Batch {
    uint64_t written = 0;
    uint64_t rejected = 0;
    std::string rejection;
    uint64_t first_byte = 0;
    Nanos busy{};
  };

  void run();
  void serve();
  void resume(std::string_view cursor);
  /// Writes until `until`, and returns whether it reached the journal's end.
  bool write(StoreInstance& store, Batch& batch, Nanos until);
  void commit(StoreInstance& store, Batch& batch);
  bool out_of_time() const { return stopping_ && steady_now() > deadline_; }

  const Library& library_;
  StoreConfig config_;
  journal::SegmentDirectory& segments_;
  journal::Cursor& cursor_;
  journal::Reader reader_;
  Backoff retries_{250ms, 4s};
  LimitedLog log_;
  Nanos deadline_{};  // written before stopping_
  std::atomic<bool> stopping_ = false;
  bool has_caught_up_ = false;  // written before finished_
  std::atomic<bool> finished_ = false;
  std::thread thread_;
};

}  // namespace tessera::pipeline
