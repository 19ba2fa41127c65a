#pragma once

#include "analysis/figures.hpp"

namespace tessera::analysis {

constexpr const char* figures_schema = "figures";

/// A schema without rows that has these figures as its metrics.
Schema schema_of(const std::vector<const Figure*>& chosen);

/// Makes samples of figures from those of their sources. A node gets one for each tick in which any
/// of its sources was sampled. A figure is present only if one of its own sources was.
class FigureStream {
 public:
  /// What one sample adds to each figure.
  struct Reading {
    SetPtr set;
    Nanos time{};
    Nanos holds_until{};  ///< By then its set should have been sampled again.
    std::string job_id;
    std::vector<Parts> parts;
  };

  /// `tick` is the shortest interval of the sources, and `longest` the longest.
  FigureStream(std::vector<const Figure*> chosen, Nanos tick, Nanos longest);

  /// `rates` comes from a RateStream that keeps unknown rates. Nothing if it adds to no figure.
  std::optional<Reading> reading_of(const Sample& rates) const;

  /// Both the readings and the result are in the order of time.
  std::vector<Sample> combine(const std::vector<Reading>& readings) const;

 private:
  struct Node {
    std::map<std::string, const Reading*> latest;  ///< By set.
    std::vector<const Reading*> in_tick;
  };

  void end_tick(Node& node, std::vector<Sample>& samples) const;

  std::vector<const Figure*> chosen_;
  Nanos tick_;
  Nanos longest_;
  SchemaPtr schema_;
};

}  // namespace tessera::analysis
