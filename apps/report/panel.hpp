#pragma once

#include <map>

#include "apps/report/plots.hpp"

namespace tessera::report {

/// A period cut into equal columns.
struct Axis {
  query::Period period;
  size_t columns;

  size_t column_of(Nanos time) const {
    const double share = to_seconds(time - period.since) / to_seconds(period.until - period.since);
    return std::min(static_cast<size_t>(std::max(share, 0.0) * static_cast<double>(columns)),
                    columns - 1);
  }
};

/// A mean for each column, or NaN for a gap.
using Line = std::vector<double>;
struct NamedLine {
  std::string name;
  Line values;
};

struct Outlier {
  std::string node;
  double mean;
  double typical;  ///< The median node's mean, at the times when this one has values.
};

/// Gathers one plot's figures by node and by row.
class Panel {
 public:
  static constexpr size_t max_rows = 1024;

  Panel(Plot plot, Axis axis) : plot_(std::move(plot)), axis_(axis) {}

  /// The sample stands for the time since `from`. Samples come in the order of their times.
  void add(const Sample& sample, Nanos from);

  const Plot& plot() const { return plot_; }
  bool empty() const { return nodes_.empty(); }
  bool lacks_rows() const { return lacks_rows_; }

  /// In the order of their names, with numbers as numbers.
  std::vector<NamedLine> by_node() const { return lines_of(nodes_); }
  /// Each is the mean over the nodes that have that row.
  std::vector<NamedLine> by_row() const { return lines_of(rows_); }

 private:
  struct Cell {
    double sum = 0;
    uint32_t count = 0;
  };
  struct Part {
    size_t column = 0;  ///< The last that it was in,
    Cell values;        ///< and its values there.
    size_t overdue_column = 0;
  };
  using Grid = std::map<std::string, std::vector<Cell>>;

  void add_parts(const Sample& sample, size_t first, size_t last);
  static std::vector<NamedLine> lines_of(const Grid& grid);

  Plot plot_;
  Axis axis_;
  Grid nodes_;
  Grid rows_;
  std::map<std::pair<std::string, std::string>, Part> parts_;  // by node and name
  size_t sweep_at_ = 0;
  bool lacks_rows_ = false;
};

/// The least, the median and the greatest of the lines in each column.
struct Spread {
  Line low;
  Line median;
  Line high;
};
Spread spread_of(const std::vector<NamedLine>& lines);

/// The nodes that lie far from the median, by the measure of the others, the farthest first.
std::vector<Outlier> find_outliers(const std::vector<NamedLine>& nodes, const Line& median);

/// Whether `one` comes before `other`, with cpu2 before cpu10.
bool in_natural_order(const std::string& one, const std::string& other);

}  // namespace tessera::report
