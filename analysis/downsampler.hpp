#pragma once

#include <map>

#include "analysis/reader.hpp"

namespace tessera::analysis {

/// Makes one sample of each set for each step of time: the statistic of each gauge, and the last
/// value of all else. With `of_rates`, a rate counts by its span, which is the sample's duration.
class Downsampler {
 public:
  Downsampler(Nanos step, bool of_rates, Statistic statistic)
      : step_(step), of_rates_(of_rates), statistic_(statistic) {}

  /// Takes samples in the order of time, or in its reverse. Returns those of a step that has ended.
  std::vector<Sample> add(const Sample& sample);
  /// By producer and set.
  std::vector<Sample> finish();

 private:
  struct Total {
    double sum = 0;
    double weight = 0;  ///< 0 while the value is absent.
    uint64_t last = 0;  ///< Or the least or greatest, for such a statistic.
    Nanos last_time = Nanos::min();
  };
  struct Bucket {
    Sample last;  ///< Without its values.
    std::vector<std::string> labels;
    std::map<std::string, size_t> rows;
    std::vector<Total> totals;
  };

  Sample summary(Bucket& bucket, SchemaPtr schema) const;

  Nanos step_;
  bool of_rates_;
  Statistic statistic_;
  Nanos start_{};
  std::map<std::tuple<std::string, std::string, SchemaPtr>, Bucket> buckets_;
  std::map<SchemaPtr, SchemaPtr> schemas_;
};

}  // namespace tessera::analysis
