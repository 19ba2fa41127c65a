#pragma once

#include <map>
#include <optional>

#include "analysis/prometheus/names.hpp"
#include "core/model/sample.hpp"

namespace tessera::prometheus {

struct StampedSample {
  Sample sample;
  std::optional<Nanos> timestamp;  ///< Without one, Prometheus takes the time of its scrape.
};

/// Samples in Prometheus's text format 0.0.4, a piece at a time: a collector's can be gigabytes.
class Exposition {
 public:
  /// `name_owners` is for settle_clashes().
  Exposition(std::vector<StampedSample> samples, NumberTable& name_owners);

  /// Appends about `bytes`, or the rest. Returns false once there is no more.
  bool append_more(std::string& out, size_t bytes);

 private:
  struct Set {
    Sample sample;
    std::string labels;
    std::string timestamp;  ///< With the blank before it, or empty.
  };
  struct Layout {
    std::vector<Exposed> metrics;
    std::string row_label;
    std::vector<const Set*> sets;
  };
  /// The format wants all series of a family together, whichever layouts they come from.
  struct Step {
    const Layout* layout;
    const Exposed* metric;
  };

  void append_heading(std::string& out, const Exposed& metric);
  void append_series(std::string& out, const Step& step, const Set& set);
  void append_sample_facts(std::string& out, const Set& set, bool job);

  std::vector<Set> sets_;
  std::map<const Schema*, Layout> layouts_;
  std::vector<Step> steps_;
  size_t step_ = 0;
  size_t set_ = 0;
  std::string family_;  ///< The last that has had its heading.
};

}  // namespace tessera::prometheus
