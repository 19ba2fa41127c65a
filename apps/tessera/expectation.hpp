#pragma once

#include <string>

#include "apps/cli/table.hpp"
#include "core/model/sample.hpp"

namespace tessera::cli {

/// An --expect METRIC=VALUE. It holds if the metric has that value wherever it occurs: among a
/// set's own values, or else in each of its rows.
class Expectation {
 public:
  explicit Expectation(const std::string& typed);

  /// Reports each value in `sample` that differs.
  void check(const Sample& sample);

  /// Whether all held. Throws UsageError if no sample had such a metric.
  bool verdict() const;

 private:
  void compare(const std::string& place, const Entry& actual);

  std::string metric_;
  std::string value_;
  std::vector<std::string> other_metrics_;
  bool known_ = false;
  bool compared_ = false;
  bool differed_ = false;
};

}  // namespace tessera::cli
