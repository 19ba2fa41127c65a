#pragma once

#include <functional>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/host/schedule.hpp"
#include "core/model/sample.hpp"

namespace tessera::pipeline {

using host::Moment;

/// The newest sample of every set, and who made it.
class Latest {
 public:
  struct Summary {
    uint64_t sets = 0;
    uint64_t stale_sets = 0;
    bool name_clash = false;  ///< Two daemons have lately been publishing under this name.
  };

  /// Keeps the sample unless a newer one is held. `delay` is how long its route may hold it back.
  /// Returns when it will be stale, by the steady clock, if it is kept.
  std::optional<Nanos> offer(const Sample& sample, Nanos delay, Moment now);

  /// Whether a set is fresh, and came from a Tessera daemon by the native protocol.
  bool is_fresh_and_native(const std::string& producer, const std::string& set) const;

  /// In order of producer and set. Each sample is valid for its visit.
  void for_each(Moment now, const std::function<void(const Sample&, bool stale)>& visit) const;
  std::map<std::string, Summary> summaries(Moment now) const;

  /// Forgets the sets that `unwanted` picks, and those that have been stale for a day.
  void forget(Moment now, const std::function<bool(const SetInfo&)>& unwanted);

 private:
  /// One start of a daemon, and the times of its samples.
  struct Run {
    uint64_t id;
    Nanos first;
    Nanos last;
  };
  struct ProducerRecord;
  struct SetRecord {
    Sample sample;                // without its words
    std::vector<uint32_t> words;  // packed into about half of the room
    Nanos stale_at{};             // by the steady clock
    ProducerRecord* producer = nullptr;
  };
  struct ProducerRecord {
    std::map<std::string, SetRecord> sets;
    std::vector<Run> runs;  // the one heard last is last
    int overlaps = 0;
    Nanos clash_until{};
  };

  static void note_run(ProducerRecord& producer, const Sample& sample, Nanos now);

  std::map<std::string, ProducerRecord> producers_;
  std::unordered_map<const SetInfo*, SetRecord*> by_declaration_;
};

}  // namespace tessera::pipeline
