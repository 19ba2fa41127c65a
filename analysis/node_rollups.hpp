#pragma once

#include "analysis/figure_stream.hpp"
#include "analysis/rollup.hpp"

namespace tessera::analysis {

/// The samples that bear on a period's rollups, for a set with this interval. A rate needs the
/// sample before it, and two waits on either side to rule out a step of the clock. A figure may
/// also need the sample that still counts at the start, with its rate.
Period samples_needed(Period period, Nanos interval);
/// The inverse: whose rollups a sample bears on.
Period rollups_affected(Nanos time, Nanos interval);

/// Rolls up the sets and the figures of one node at a time, in steps of rollup_step.
class NodeRollups {
 public:
  struct Result {
    std::map<std::string, std::vector<Rollup>> sets;  ///< By name.
    std::vector<Rollup> figures;  ///< One for each step and job, in the order of time.
  };

  NodeRollups(bool of_sets, const std::vector<const Figure*>& chosen);

  void begin(Period period);
  /// Takes the node's samples in the order of time: all of samples_needed().
  void add(std::shared_ptr<const Sample> sample);
  Result finish();

 private:
  void take(const std::vector<SamplePair>& pairs);
  void read(const SamplePair& pair);
  void take_values();

  bool of_sets_;
  SchemaPtr figures_schema_;
  FigureStream figures_;
  Period period_;
  PairStream pairs_;
  /// The last of each set from well before the period. No older one bears on its figures.
  std::vector<SamplePair> earlier_;
  std::vector<FigureStream::Value> values_;
  std::map<std::pair<Nanos, std::string>, Rollup> by_step_and_job_;
  Result result_;
};

/// Joins, for each job, the rollups of a node's figures that lie in one longer step.
std::vector<Rollup> coarsened_figures(const std::vector<Rollup>& rollups);

}  // namespace tessera::analysis
