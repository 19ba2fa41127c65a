#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "core/journal/shelf.hpp"

namespace tessera::journal {

/// How far one sink has got, and how it is doing. The sink's thread and the writer's share it.
class Cursor {
 public:
  struct State {
    Position kept;  ///< The sink has made all before this durable.
    Position read;  ///< It has taken all before this.
    uint64_t delivered = 0;
    uint64_t rejected = 0;
    uint64_t dropped = 0;  ///< Evicted or damaged before the sink kept them. Outlives restarts.
    Nanos last_loss{};     ///< When dropped or rejected last grew, by the wall clock.
    Nanos last_sign_of_life = steady_now();
    std::string fault;             ///< Why the sink cannot work now. Empty if it can.
    std::string detail;            ///< Its peer, or its last rejection.
    std::string problem;           ///< What an administrator must see to, though the sink works.
    std::optional<Nanos> full_in;  ///< Until a store's disk is full.
    uint64_t evicted = 0;          ///< Deleted from a store before their time, to make room.
    Nanos last_caught_up = steady_now();
    uint64_t bytes_read = 0;
    uint64_t values_read = 0;
    uint64_t comfortable_lag = 32 << 10;  ///< Journal bytes that it takes in about a second.
  };

  /// Continues from where the sink of this name was last saved, or else from the start.
  Cursor(const Shelf& shelf, uint64_t journal_id, std::string name);

  const std::string& name() const { return name_; }
  State state() const;

  /// Calls change(State&) under the lock.
  template <class Change>
  void update(Change change) {
    const std::lock_guard lock(mutex_);
    change(state_);
  }

  /// Whether data is worth holding back for it: it has no fault, and is not stuck.
  bool working() const;

  void count_dropped(uint64_t samples);

  /// Writes `kept` and `dropped` to the sink's file, if they have changed. They are not synced:
  /// an old position only makes the sink repeat what its far end then drops.
  void save();
  /// The file is gone, and the next save() makes it again.
  void forget_file();

  /// A position as text, for a store to keep.
  std::string to_text(Position position) const;
  /// Nothing if the text is not a position in this journal.
  std::optional<Position> from_text(std::string_view text) const;

 private:
  const Shelf& shelf_;
  uint64_t journal_id_;
  std::string name_;
  std::string path_;
  Fd file_;
  std::pair<Position, uint64_t> saved_;
  mutable std::mutex mutex_;
  State state_;
};

}  // namespace tessera::journal
