#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "core/journal/segment_directory.hpp"

namespace tessera::journal {

/// How far one sink has got, and how it is doing. The sink's thread and the writer's share it.
class Cursor {
 public:
  struct State {
    Position kept;  ///< The sink has made all before this durable.
    Position read;  ///< It has taken all before this.
    /// How many of the samples before `kept` a store was given. Outlives restarts.
    uint64_t given = 0;
    uint64_t delivered = 0;
    uint64_t rejected = 0;
    uint64_t dropped = 0;  ///< Evicted or damaged before the sink kept them. Outlives restarts.
    Nanos last_loss{};     ///< When dropped or rejected last grew, by the wall clock.
    Nanos last_sign_of_life = steady_now();
    std::string fault;             ///< Why the sink cannot work now. Empty if it can.
    std::string detail;            ///< Its peer, or its last rejection.
    std::string problem;           ///< What an administrator must see to, though the sink works.
    std::optional<Nanos> full_in;  ///< Until a store's disk is full.
    std::optional<Nanos> holds;    ///< How long a time of samples a store's disk has room for.
    uint64_t evicted = 0;          ///< Deleted from a store before their time, to make room.
    Nanos last_caught_up = steady_now();
    uint64_t bytes_read = 0;
    uint64_t values_read = 0;
    uint64_t comfortable_lag = 32 << 10;  ///< Journal bytes that it takes in about a second.
  };

  /// Continues from where the sink of this name was last saved, or else from the start.
  Cursor(const SegmentDirectory& segments, uint64_t journal_id, std::string name);

  /// The sinks that have a file, whether or not they are still configured.
  static std::vector<std::string> saved_names(const SegmentDirectory& segments);

  const std::string& name() const { return name_; }
  State state() const;

  /// Calls change(State&) under the lock.
  template <class Change>
  void update(Change change) {
    const std::lock_guard lock(mutex_);
    change(state_);
  }

  /// Whether the sink has no fault and is not stuck. Peers wait only for such a sink.
  bool working() const;

  void count_dropped(uint64_t samples);

  /// Writes `kept`, `given` and `dropped` to the sink's file, if they have changed. They are not
  /// synced: an old position only makes the sink repeat what its far end then drops.
  void save();
  /// The file is gone, and the next save() makes it again.
  void forget_file();

  /// A digest of a store's plugin and options, by which it is known after a rename. It is saved
  /// too.
  std::optional<uint32_t> destination() const;
  void set_destination(uint32_t digest);

  /// Goes on where a store that is gone had got to. Until the rename is finished, that one's file
  /// stays and this one has no destination, so a restart begins the rename again.
  void begin_rename(const Cursor& former);
  /// Absent unless a rename is under way.
  std::optional<std::string> former_name() const;
  /// For when the store holds its cursor under the new name.
  void finish_rename();

  /// What a store keeps with its data, when it has been given this many samples before `position`.
  std::string to_text(Position position, uint64_t given) const;

  /// Samples that a store once held, and that neither it nor the journal has any more.
  struct Gap {
    uint64_t samples;
    bool is_exact;  ///< If false, more samples may be missing.
  };

  /// Goes to where a store's own text says, as far as the journal reaches. If the store has been
  /// set back further, as by a restore, the gap is counted as dropped.
  std::optional<Gap> resume(std::string_view text);

 private:
  struct Rename {
    std::string former_name;
    std::optional<uint32_t> destination;
  };

  const SegmentDirectory& segments_;
  uint64_t journal_id_;
  std::string name_;
  std::string path_;
  mutable std::mutex file_mutex_;  ///< Also for destination_ and rename_.
  Fd file_;
  std::optional<uint32_t> destination_;
  std::optional<Rename> rename_;
  std::tuple<Position, uint64_t, uint64_t, std::optional<uint32_t>> saved_;
  mutable std::mutex mutex_;
  State state_;
};

}  // namespace tessera::journal
