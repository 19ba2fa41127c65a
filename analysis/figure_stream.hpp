#pragma once

#include "analysis/figures.hpp"
#include "analysis/pair_stream.hpp"
#include "analysis/rates.hpp"

namespace tessera::analysis {

constexpr const char* figures_schema = "figures";

/// Stands in for the interval of a sample that has no sound predecessor.
constexpr Nanos assumed_interval = 2min;
/// A sample counts until its set should have been sampled again.
constexpr Nanos time_held(Nanos interval) {
  return interval * 7 / 4;
}

/// Those whose names match, or all if there is no pattern.
std::vector<const Figure*> figures_matching(const std::vector<std::string>& patterns);
/// A schema without rows that has these figures as its metrics.
Schema schema_of(const std::vector<const Figure*>& chosen);
/// The set in which a node has its figures.
SetPtr set_of_figures(Producer producer, SchemaPtr schema);
/// The patterns of the metrics of a schema that these figures read. Empty if they read none.
std::vector<std::string> source_metrics(const std::vector<const Figure*>& chosen,
                                        const std::string& schema);

/// Computes figures from the samples of their sources. A figure gets a value for each tick in which
/// one of its own sources was sampled. That depends on the node's samples alone, and not on which
/// other figures or nodes are asked for, so that a store can compute it beforehand.
class FigureStream {
 public:
  /// What one sample adds to the figures that read it.
  struct Reading {
    SetPtr set;
    Nanos time{};
    Nanos interval{};
    std::string job_id;
    std::vector<std::pair<size_t, Parts>> parts;  ///< By the figure's index.
  };
  struct Value {
    SetPtr source;  ///< One of the sets that it comes from.
    Nanos time{};
    std::string job_id;
    size_t figure = 0;  ///< Its index among the chosen.
    double value = 0;
  };

  explicit FigureStream(std::vector<const Figure*> chosen) : chosen_(std::move(chosen)) {}

  /// Nothing if no figure reads the sample.
  std::optional<Reading> reading_of(const SamplePair& pair);

  /// Takes each node's readings in the order of time. Appends the values that are now complete,
  /// which are in no order.
  void add(Reading reading, std::vector<Value>& values);
  /// Appends the rest, and starts anew.
  void finish(std::vector<Value>& values);

 private:
  /// One figure of one node.
  struct Track {
    struct Latest {
      Nanos time;
      Nanos interval;
      Parts parts;
      bool is_in_tick;
    };

    bool is_in_next_tick(const Reading& reading) const;

    std::map<std::string, Latest> latest;  ///< By set.
    std::optional<Value> open;             ///< That of the tick which has not ended.
  };

  void end_tick(Track& track, std::vector<Value>& values) const;

  std::vector<const Figure*> chosen_;
  CounterMarker counters_;
  Rates rates_{UnknownRates::marked};
  std::map<SchemaPtr, std::vector<std::pair<size_t, const Source*>>> sources_;
  std::map<std::string, std::vector<Track>> nodes_;
};

}  // namespace tessera::analysis
