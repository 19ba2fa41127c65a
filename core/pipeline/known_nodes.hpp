#pragma once

#include <future>
#include <optional>

#include "core/base/log.hpp"
#include "core/pipeline/latest.hpp"

namespace tessera::pipeline {

/// Keeps a collector's nodes and their latest values in a file, so that a dead node is still
/// missed after a restart. docs/protocol.md has the format.
class KnownNodes {
 public:
  /// Fills `latest` from the file, if there is one.
  KnownNodes(const std::string& journal_dir, Latest& latest);

  /// Whether there was a file. A node that it does not name was forgotten on purpose.
  bool was_loaded() const { return was_loaded_; }

  /// Saves if a node has come, gone or changed its state or interval, but spends at most a fiftieth
  /// of the time on that. The samples are encoded, written and synced by another thread.
  void save_if_changed(Moment now);
  /// These two wait for the disk.
  void save_or_log(Moment now);
  /// Throws std::system_error.
  void save(Moment now);

 private:
  struct Outcome {
    Nanos cost{};       ///< In CPU time.
    std::string fault;  ///< Empty if the file was written.
  };

  void load(std::string_view bytes, Moment now);
  std::string encode_nodes(Moment now) const;
  void await_writing();
  /// A digest of the nodes' names, states and intervals.
  uint64_t fingerprint(Nanos now) const;

  std::string path_;
  Latest& latest_;
  bool was_loaded_ = false;
  std::optional<uint64_t> saved_fingerprint_ = 0;
  std::vector<Latest::Snapshot>
      snapshots_;  ///< Those being written, so they must outlive writing_.
  std::future<Outcome> writing_;
  uint64_t routes_version_ = 0;
  Nanos last_look_{};
  Nanos next_look_{};
  LimitedLog log_;
};

}  // namespace tessera::pipeline
