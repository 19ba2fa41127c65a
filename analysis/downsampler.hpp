#pragma once

#include <map>

#include "analysis/rates.hpp"
#include "analysis/rollup.hpp"

namespace tessera::analysis {

/// Makes one sample of each set for each step of time: the statistic of each gauge, and the last
/// value of all else. Among rates, each counts by its span, which is the sample's duration.
class Downsampler {
 public:
  explicit Downsampler(Steps steps) : steps_(steps) {}

  /// Takes samples, or their rates, a step after another, forwards or backwards. Returns those of a
  /// step that has ended.
  std::vector<Sample> add(const Sample& sample);
  /// The same for a rollup that lies within one step. Of counters' rates it has only the mean.
  std::vector<Sample> add(const Rollup& rollup);
  /// By producer and set.
  std::vector<Sample> finish();

 private:
  struct Total {
    double sum = 0;
    double weight = 0;  ///< 0 while the value is absent.
    uint64_t last = 0;  ///< Or the least or greatest, for such a statistic.
    Nanos last_time = Nanos::min();
  };
  struct Row {
    size_t index;                          ///< Among the totals.
    std::pair<Nanos, size_t> first_place;  ///< When it first came, and where among the rows.
  };
  struct Bucket {
    Sample last;  ///< Without its values.
    LabelsPtr labels;
    std::vector<size_t> indexes;  ///< Of the rows that have those labels.
    std::map<std::string, Row> rows;
    std::vector<Total> totals;
  };

  /// `head` is the last of some samples, of which the first came at `first_time`. Calls
  /// add_value(metric, cell, total) for each of their cells.
  template <class AddValue>
  std::vector<Sample> add(const Sample& head, Nanos first_time, AddValue add_value);
  void add_to(Total& total, const Metric& metric, Total more) const;
  Sample summary(Bucket& bucket, SchemaPtr schema) const;

  Steps steps_;
  Nanos start_{};
  std::map<std::tuple<std::string, std::string, SchemaPtr>, Bucket> buckets_;
  std::map<SchemaPtr, SchemaPtr> schemas_;
};

}  // namespace tessera::analysis
