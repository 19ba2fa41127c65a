#pragma once

#include <unordered_map>

#include "stores/common/retention_clock.hpp"
#include "stores/history/chain.hpp"
#include "stores/history/connection.hpp"
#include "stores/history/layouts.hpp"

namespace tessera::history {

/// Adds samples to the chains of the head, and marks the rollups that they put out of date. It does
/// not look for repeats, which the readers and the sealer drop. After an error it must be
/// destroyed.
class Appender {
 public:
  /// Both must outlive it. Once `buffer_bytes` of samples wait, it stores them without a commit().
  Appender(WriteFile& head, const stores::RetentionClock& clock, int64_t buffer_bytes)
      : head_(head), clock_(clock), buffer_bytes_(buffer_bytes) {}

  /// Throws Rejected.
  void add(Sample sample);
  /// Whether no sample waits to be stored.
  bool is_empty() const { return with_samples_.empty(); }
  /// Makes all samples durable. `also` runs in the same transaction.
  void commit(const std::function<void()>& also = {});

  void forget_ended_sets();
  /// Of the sets that it has not forgotten, by their intervals. Events count as they have come.
  double values_per_second() const;

 private:
  struct Set {
    /// Returns the period whose rollups the sample bears on.
    Period follow(const Sample& sample);

    ChainLink link;
    std::array<Nanos, 4> waits{};  ///< The newest first, and 0 where unknown.
    int even_waits = 0;            ///< In a row, up to the last sample.
    std::optional<Nanos> interval;
    Nanos first_seen{};
    Nanos seen{};
    uint64_t values = 0;  ///< Since it was first seen.
    int64_t layout = 0;
    bool feeds_figures = false;
  };
  struct Chain {
    uint64_t number = 0;  ///< 0 while the node has none.
    Nanos start{};
    int64_t first_row = 0;
    int64_t last_row = 0;
    size_t sets = 0;
    size_t cells = 0;
    Period period = no_period;
    Nanos interval{};
    std::string schemas;  ///< The tag of each.
  };
  struct Node {
    std::unordered_map<std::string, Set> sets;
    Chain chain;
    std::vector<Sample> waiting;
  };
  struct Layout {
    int64_t hash;
    bool feeds_figures;
  };
  using NodeEntry = std::pair<const std::string, Node>;

  void store(const std::string& name, Node& node, LayoutChanges& layouts);
  void append(Node& node, Sample sample, LayoutChanges& layouts);
  void end_row(const std::string& name, Chain& chain);
  void mark(const std::string& name, Nanos length, Period period, int64_t row);

  WriteFile& head_;
  const stores::RetentionClock& clock_;
  int64_t buffer_bytes_;
  std::unordered_map<std::string, Node> nodes_;
  std::vector<NodeEntry*> with_samples_;
  int64_t waiting_bytes_ = 0;
  std::map<SchemaPtr, Layout> layouts_;
  uint64_t chains_ = 0;
  Nanos now_{};

  // Of the row that is being made.
  std::string row_;
  Period hours_ = no_period;
  Period slots_ = no_period;
};

}  // namespace tessera::history
