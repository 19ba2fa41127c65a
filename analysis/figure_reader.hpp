#pragma once

#include "analysis/figure_stream.hpp"
#include "analysis/forwarding_reader.hpp"
#include "analysis/paces.hpp"

namespace tessera::analysis {

/// Adds the schema `figures` to any store, by computing it from the others. It reads them a window
/// of time after another, so its memory does not grow with the period.
class FigureReader final : public ForwardingReader {
 public:
  using ForwardingReader::ForwardingReader;

  std::vector<SchemaSummary> schemas() override;
  void read(const Selection& selection, const Visitor& visitor) override;

  /// False for a schema that is stored, even if a site has named it `figures`.
  bool computes(const std::string& schema);
  /// Among the sources of the selected figures.
  Nanos shortest_interval(const Selection& selection) { return plan_for(selection).tick; }

 private:
  struct Plan {
    std::vector<const Figure*> chosen;
    std::vector<Selection> sources;
    Period stored{Nanos::max(), Nanos::min()};
    Nanos tick = 1s;
    Nanos longest = 1min;

    /// How far sets with this interval are read on either side of a window.
    Nanos margin_for(Nanos interval) const;
  };
  /// What one source gave.
  struct Yield {
    std::vector<FigureStream::Reading> readings;
    Paces paces;
  };

  const std::vector<SchemaSummary>& stored_schemas();
  Plan plan_sources(const Selection& selection);
  Plan plan_for(const Selection& selection);
  /// The time of the first sample of any source in the period, or of the last.
  std::optional<Nanos> find_next(const Plan& plan, Period period, bool newest_first);
  Yield read_source(const Selection& source, FigureStream& stream);
  /// Those of the nodes whose sets are too slow for the plan's margin.
  Paces::Slow find_slow(const Plan& plan, const Selection& source,
                        const std::set<std::string>& nodes, Paces& paces);
  /// All that bears on a window's figures, in the order of time.
  std::vector<FigureStream::Reading> read_sources(const Plan& plan, FigureStream& stream,
                                                  Period window);

  std::optional<std::vector<SchemaSummary>> stored_;
};

}  // namespace tessera::analysis
