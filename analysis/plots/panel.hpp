#pragma once

#include <cmath>
#include <map>
#include <unordered_map>

#include "analysis/figures.hpp"
#include "analysis/overview.hpp"
#include "analysis/plots/lines.hpp"

namespace tessera::analysis {

/// Gathers one figure by node and by row.
class Panel {
 public:
  static constexpr size_t max_rows = 1024;

  Panel(Figure figure, Axis axis, bool keeps_rows)
      : figure_(std::move(figure)),
        axis_(axis),
        keeps_rows_(keeps_rows && !figure_.row_name.empty()) {}

  /// The sample stands for the time since `from`. Each schema's samples come in the order of time.
  void add(const Sample& sample, Nanos from);
  /// Adds values of the node's whole figure. A node that has any needs no samples.
  void add_values(const std::string& node, Nanos time, double sum, uint64_t count);
  /// Notes a value that some node's figure had for a moment.
  void add_extreme(Nanos time, double value);

  const Figure& figure() const { return figure_; }
  bool keeps_rows() const { return keeps_rows_; }
  bool lacks_rows() const { return lacks_rows_; }
  /// Whether a node's figure has parts in several sets, so that no one sample gives its extremes.
  bool lacks_extremes() const;

  /// Combines each node's parts, after the last sample.
  void finish();
  /// After finish(): each value also fills the empty columns before it, if there are at most `most`
  /// of them since the last value.
  void bridge(size_t most);
  /// Means, in the order of their names.
  const std::vector<NamedLine>& by_node() const { return by_node_; }
  /// Each is the mean over the nodes that have that row.
  std::vector<NamedLine> by_row() const;
  /// Its low and high are those of single samples, where they are known.
  Spread spread() const;

 private:
  struct Cell {
    double mean() const { return count > 0 && std::isfinite(sum) ? sum / count : NAN; }

    double sum = 0;
    double count = 0;
  };
  /// The means of one part of a node's figure, in the columns from `first_column` on.
  struct PartLine {
    void add(size_t column, double value);

    RowOverlap overlap;
    size_t first_column = 0;
    std::vector<float> means;  ///< NaN where it is unknown, and infinite where it is not there.
    size_t open_column = SIZE_MAX;
    Cell open;  ///< What that column's mean is made of.
  };
  /// The parts of a sample, for columns that its set has not reached and the node's other sets may.
  struct Held {
    Parts parts;
    size_t first_column = 0;
    size_t end_column = 0;
  };
  struct LatestSample {
    Nanos time{};
    bool is_first = true;
    Held held;
  };
  struct NodeLines {
    std::map<std::string, PartLine> parts;
    std::map<std::string, LatestSample> latest;  ///< By schema and set.
    std::vector<Held> in_gaps;
    std::vector<Cell> whole;
    std::string first_set;
    bool has_several_sets = false;
    Line low, high;  ///< Of the first set's samples.
  };

  void add_to_node(const Sample& sample, const Parts& parts, size_t first, size_t last);
  void hold(const Sample& sample, Nanos from, Parts parts, size_t first);
  void add_to_rows(const Parts& rows, size_t first, size_t last);
  Line line_of(const NodeLines& node) const;

  Figure figure_;
  Axis axis_;
  bool keeps_rows_;
  std::unordered_map<std::string, NodeLines> nodes_;
  std::map<std::string, std::vector<Cell>> rows_;
  Line low_ = Line(axis_.columns, NAN);
  Line high_ = low_;
  std::vector<NamedLine> by_node_;
  bool lacks_rows_ = false;
  size_t most_bridged_ = 0;
};

}  // namespace tessera::analysis
