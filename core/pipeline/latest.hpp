#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/config/host_list.hpp"
#include "core/model/set_index.hpp"
#include "core/pipeline/node.hpp"

namespace tessera::pipeline {

/// When a node counts as silent, and for which nodes that is no fault.
struct SilenceRules {
  Nanos silent_after = Nanos::max();
  std::optional<HostList> exempt;
};

/// The newest sample of every set, and the state of the node that made it.
class Latest {
 public:
  struct Entry {
    const Sample& sample;  ///< Valid for its visit.
    bool stale;
    /// Its producer's clock less this machine's, if that was known to be wrong. Otherwise 0.
    int64_t clock_offset_ns;
  };
  struct Summary {
    const Node* node = nullptr;
    uint64_t sets = 0;
    uint64_t stale_sets = 0;
  };
  struct OfferResult {
    Node& node;
    std::optional<Nanos> stale_at;  ///< By the steady clock. Nothing if a newer sample is held.
  };

  /// A set's sample at one moment. It shares its values, and another thread may read it.
  struct Snapshot {
    Sample head;  ///< Without its words.
    std::shared_ptr<const std::vector<uint32_t>> packed_words;

    void unpack_into(Sample& sample) const;
  };

  explicit Latest(SilenceRules rules = {}) : rules_(std::move(rules)) {}

  /// Keeps a sample that has just arrived, unless a newer one is held.
  OfferResult offer(const Sample& sample, const Arrival& arrival, Moment now);
  /// The same for one that arrived before this worker started. It is no sign of life.
  void restore(const Sample& sample, Moment now);
  /// Takes note of a sample that has come before, perhaps by another way.
  void note_repeat(const Sample& sample, const Arrival& arrival, Moment now);

  /// Whether the set has lately come from a Tessera daemon by the native protocol.
  bool comes_natively(const std::string& producer, const std::string& set) const;

  /// In order of producer and set.
  void for_each(Moment now, const std::function<void(const Entry&)>& visit) const;
  /// The same for other nodes' sets. They must be destroyed in this thread.
  std::vector<Snapshot> remote_snapshots() const;
  void for_each_node(const std::function<void(const std::string&, const Node&)>& visit) const;
  std::map<std::string, Summary> summaries(Moment now) const;

  /// Null for a node that is not known. A node stays in place until it is forgotten.
  Node* find_node(const std::string& name);
  Node& add_node(const std::string& name) { return producer_named(name).node; }

  /// A partner expects the node's next sample at `due`. If that is later than it is due here,
  /// the node has moved there, and its values here are dropped. An unknown node becomes known.
  void note_partner_expects(const std::string& name, Nanos due, Nanos now);

  /// Forgets the sets that `unwanted` picks, and those that have been stale for a day while their
  /// node went on. An exempt node goes after a day of silence.
  void forget_sets(Moment now, const std::function<bool(const SetInfo&)>& unwanted);
  using NodeFilter = std::function<bool(const std::string& name, const Node& node)>;
  /// Returns the nodes that it forgot.
  std::vector<std::string> forget_nodes(const NodeFilter& is_gone);

  void set_rules(SilenceRules rules);
  Nanos silent_after() const { return rules_.silent_after; }

  /// Grows whenever a node is added, or its route's delay or its clock's offset changes.
  uint64_t routes_version() const { return routes_version_; }

 private:
  struct ProducerRecord;
  struct SetRecord {
    Sample sample;  // without its words
    /// Packed into about half of the room. They are replaced, not changed, while a snapshot has
    /// them.
    std::shared_ptr<std::vector<uint32_t>> words;
    Nanos stale_at{};  // by the steady clock
    Nanos native_until{};
    Nanos clock_offset{};
    ProducerRecord* producer = nullptr;
  };
  struct ProducerRecord {
    Node node;
    std::map<std::string, SetRecord> sets;
  };

  ProducerRecord& producer_named(const std::string& name);
  void apply_rules(const std::string& name, Node& node) const;
  SetRecord& record_of(const SetPtr& set);
  bool keep(SetRecord& record, const Sample& sample, bool is_backlog, Moment now);
  static bool is_newer(const SetRecord& record, const Sample& offered, bool is_backlog, Moment now);
  static bool is_stale(const SetRecord& record, Nanos now);
  template <class Unwanted>
  void drop_sets(ProducerRecord& producer, Unwanted unwanted);

  SilenceRules rules_;
  std::map<std::string, ProducerRecord> producers_;
  SetIndex<SetRecord> by_declaration_;
  Node unknown_node_;  ///< Stands for any producer that is known only by sporadic samples.
  uint64_t routes_version_ = 0;
};

}  // namespace tessera::pipeline
