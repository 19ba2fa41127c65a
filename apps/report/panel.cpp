#include "apps/report/panel.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tessera::report {
namespace {

double median_of(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2] / 2 + values[(values.size() - 1) / 2] / 2;
}

/// Each run of digits after its length, so that plain comparison orders numbers.
std::string natural_key(const std::string& name) {
  std::string key;
  for (size_t at = 0; at < name.size();) {
    const size_t digits = std::min(name.find_first_not_of("0123456789", at), name.size()) - at;
    if (digits > 0) (key += '0') += static_cast<char>(digits);
    key.append(name, at, std::max<size_t>(digits, 1));
    at += std::max<size_t>(digits, 1);
  }
  return key;
}

}  // namespace

bool in_natural_order(const std::string& one, const std::string& other) {
  return natural_key(one) < natural_key(other);
}

void Panel::add(const Sample& sample, Nanos from) {
  const size_t last = axis_.column_of(sample.time);
  // The column of `from` has had the sample of that time.
  const size_t first = std::min(axis_.column_of(from) + 1, last);
  const auto add_to = [&](Grid& grid, const std::string& name, derive::Figure value) {
    if (!value) return;
    std::vector<Cell>& cells = grid.try_emplace(name, axis_.columns).first->second;
    for (size_t column = first; column <= last; ++column) {
      cells[column].sum += *value;
      ++cells[column].count;
    }
  };
  if (plot_.parts) {
    add_parts(sample, first, last);
  } else {
    add_to(nodes_, sample.set->producer.name, plot_.figure(sample, std::nullopt));
  }
  for (size_t row = 0; !plot_.row_name.empty() && row < sample.set->row_count(); ++row) {
    const std::string& label = sample.set->labels->names[row];
    if (rows_.size() < max_rows || rows_.contains(label)) {
      add_to(rows_, label, plot_.figure(sample, row));
    } else {
      lacks_rows_ = true;
    }
  }
}

/// A node's cell is the sum of each part's mean in that column, whichever of its sets give them.
void Panel::add_parts(const Sample& sample, size_t first, size_t last) {
  const std::string& node = sample.set->producer.name;
  for (const auto& [name, value] : plot_.parts(sample)) {
    std::vector<Cell>& cells = nodes_.try_emplace(node, axis_.columns).first->second;
    auto& [its_column, part, overdue_column] = parts_[{node, name}];
    overdue_column = last + 2 * (last - first + 2);
    for (size_t column = std::max(first, its_column); column <= last; ++column) {
      if (std::exchange(its_column, column) != column) part = {};
      if (part.count > 0) cells[column].sum -= part.sum / part.count;
      part.sum += value;
      cells[column].sum += part.sum / ++part.count;
      cells[column].count = 1;
    }
  }
  // Jobs and containers' interfaces come and go.
  if (parts_.size() < sweep_at_) return;
  std::erase_if(parts_, [&](const auto& entry) { return entry.second.overdue_column < last; });
  sweep_at_ = 2 * parts_.size() + 1024;
}

std::vector<NamedLine> Panel::lines_of(const Grid& grid) {
  std::vector<NamedLine> lines;
  for (const auto& [name, cells] : grid) {
    Line& values = lines.emplace_back(NamedLine{name}).values;
    for (const auto [sum, count] : cells)
      values.push_back(count > 0 && std::isfinite(sum) ? sum / count : NAN);
  }
  std::sort(lines.begin(), lines.end(), [](const NamedLine& one, const NamedLine& other) {
    return in_natural_order(one.name, other.name);
  });
  return lines;
}

Spread spread_of(const std::vector<NamedLine>& lines) {
  Spread spread;
  for (size_t column = 0; column < lines.front().values.size(); ++column) {
    std::vector<double> values;
    for (const NamedLine& line : lines) {
      if (!std::isnan(line.values[column])) values.push_back(line.values[column]);
    }
    if (values.empty()) values = {NAN};
    spread.low.push_back(*std::min_element(values.begin(), values.end()));
    spread.high.push_back(*std::max_element(values.begin(), values.end()));
    spread.median.push_back(median_of(std::move(values)));
  }
  return spread;
}

std::vector<Outlier> find_outliers(const std::vector<NamedLine>& nodes, const Line& median) {
  std::vector<Outlier> all;
  std::vector<double> distances;
  for (const auto& [name, values] : nodes) {
    Outlier node{name, 0, 0};
    double count = 0;
    for (size_t column = 0; column < values.size(); ++column) {
      if (std::isnan(values[column])) continue;
      node.mean += values[column];
      node.typical += median[column];
      ++count;
    }
    if (count == 0) continue;
    all.push_back({name, node.mean / count, node.typical / count});
    distances.push_back(std::abs(node.mean - node.typical) / count);
  }
  if (all.size() < 3) return {};

  // Five median distances are about 3.4 standard deviations. Where nodes are nearly alike, that
  // alone would flag trifles.
  const double far = 5 * median_of(distances);
  const auto distance = [](const Outlier& node) { return std::abs(node.mean - node.typical); };
  std::erase_if(all, [&](const Outlier& node) {
    return !(distance(node) > std::max(far, std::abs(node.typical) / 10));
  });
  std::stable_sort(all.begin(), all.end(), [&](const Outlier& one, const Outlier& other) {
    return distance(one) > distance(other);
  });
  return all;
}

}  // namespace tessera::report
