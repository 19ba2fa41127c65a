#pragma once

#include <map>

#include "analysis/figures.hpp"
#include "analysis/overview.hpp"

namespace tessera::report {

using analysis::Axis;

/// A mean for each column, or NaN for a gap.
using Line = std::vector<double>;
struct NamedLine {
  std::string name;
  Line values;
};

/// The least, the median and the greatest of the lines in each column.
struct Spread {
  Line low;
  Line median;
  Line high;
};

struct Outlier {
  std::string node;
  double mean;
  double typical;  ///< The median node's mean, at the times when this one has values.
};

/// Gathers one figure by node and by row.
class Panel {
 public:
  static constexpr size_t max_rows = 1024;

  Panel(analysis::Figure figure, Axis axis) : figure_(std::move(figure)), axis_(axis) {}

  /// The sample stands for the time since `from`. Each schema's samples come in the order of time.
  void add(const Sample& sample, Nanos from);

  const analysis::Figure& figure() const { return figure_; }
  bool lacks_rows() const { return lacks_rows_; }

  /// Combines each node's parts, after the last sample.
  void finish();
  /// In the order of their names, with numbers as numbers.
  const std::vector<NamedLine>& by_node() const { return by_node_; }
  /// Each is the mean over the nodes that have that row.
  std::vector<NamedLine> by_row() const;
  /// Widens a spread of means to the least and the greatest single samples.
  void add_extremes(Spread& spread) const;

 private:
  struct Cell {
    double sum = 0;
    uint32_t count = 0;
  };
  /// The means of one part of a node's figure, in the columns from `first_column` on.
  struct PartLine {
    void add(size_t column, double value);

    analysis::RowOverlap overlap;
    size_t first_column = 0;
    std::vector<float> means;  ///< NaN where it is unknown, and infinite where it is not there.
    Cell last;                 ///< What the last mean is made of.
  };
  struct NodeLines {
    std::map<std::string, PartLine> parts;
    /// Single samples give the whole figure only if they are all of one set.
    std::optional<std::string> only_set;
    std::vector<std::pair<float, float>> extremes;
  };

  void add_to_node(const Sample& sample, const analysis::Parts& parts, bool of_gauges, size_t first,
                   size_t last);
  void add_to_rows(const analysis::Parts& rows, size_t first, size_t last);

  analysis::Figure figure_;
  Axis axis_;
  std::map<std::string, NodeLines> nodes_;
  std::map<std::string, std::vector<Cell>> rows_;
  std::vector<NamedLine> by_node_;
  bool lacks_rows_ = false;
};

Spread spread_of(const std::vector<NamedLine>& lines);

/// The nodes that lie far from the median, by the measure of the others, the farthest first.
std::vector<Outlier> find_outliers(const std::vector<NamedLine>& nodes, const Line& median);

/// Whether `one` comes before `other`, with cpu2 before cpu10.
bool in_natural_order(const std::string& one, const std::string& other);

}  // namespace tessera::report
