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

std::vector<NamedLine> in_order_of_names(std::vector<NamedLine> lines) {
  std::sort(lines.begin(), lines.end(), [](const NamedLine& one, const NamedLine& other) {
    return in_natural_order(one.name, other.name);
  });
  return lines;
}

}  // namespace

bool in_natural_order(const std::string& one, const std::string& other) {
  return natural_key(one) < natural_key(other);
}

void Panel::add(const Sample& sample, Nanos from) {
  const size_t last = axis_.column_of(sample.time);
  // The column of `from` has had the sample of that time.
  const size_t first = std::min(axis_.column_of(from) + 1, last);
  for (const analysis::Source& source : figure_.sources) {
    if (!source.reads(sample.set->schema->name)) continue;
    const analysis::Parts parts = source.parts(sample);
    if (!parts.empty()) add_to_node(sample, parts, source.reads_gauges, first, last);
    if (!figure_.row_name.empty())
      add_to_rows(source.rows ? source.rows(sample) : parts, first, last);
  }
}

void Panel::PartLine::add(size_t column, double value) {
  if (means.empty()) first_column = column;
  if (column + 1 < first_column + means.size()) return;  // another set has been there already
  if (column >= first_column + means.size()) {
    means.resize(column + 1 - first_column, INFINITY);
    means.back() = NAN;
    last = {};
  }
  if (std::isnan(value)) return;
  last.sum += value;
  means.back() = static_cast<float>(last.sum / ++last.count);
}

void Panel::add_to_node(const Sample& sample, const analysis::Parts& parts, bool of_gauges,
                        size_t first, size_t last) {
  const auto [entry, is_new] = nodes_.try_emplace(sample.set->producer.name);
  NodeLines& node = entry->second;
  for (const analysis::Part& part : parts) {
    PartLine& line = node.parts[part.name];
    line.overlap = part.overlap;
    for (size_t column = first; column <= last; ++column) line.add(column, part.value);
  }

  if (is_new) node.only_set = sample.set->name;
  if (!of_gauges || node.only_set != sample.set->name) node.only_set.reset();
  const analysis::Number value = node.only_set ? figure_.combine(parts) : std::nullopt;
  if (!value) return;
  node.extremes.resize(axis_.columns, {NAN, NAN});
  auto& [least, most] = node.extremes[last];
  least = std::fmin(least, static_cast<float>(*value));
  most = std::fmax(most, static_cast<float>(*value));
}

void Panel::add_to_rows(const analysis::Parts& rows, size_t first, size_t last) {
  for (const analysis::Part& row : rows) {
    if (std::isnan(row.value)) continue;
    if (rows_.size() == max_rows && !rows_.contains(row.name)) {
      lacks_rows_ = true;
      continue;
    }
    std::vector<Cell>& cells = rows_.try_emplace(row.name, axis_.columns).first->second;
    for (size_t column = first; column <= last; ++column) {
      cells[column].sum += row.value;
      ++cells[column].count;
    }
  }
}

void Panel::finish() {
  std::vector<analysis::Parts> columns(axis_.columns);
  for (const auto& [name, node] : nodes_) {
    for (const auto& [part, line] : node.parts) {
      for (size_t i = 0; i < line.means.size(); ++i) {
        if (!std::isinf(line.means[i]))
          columns[line.first_column + i].push_back({part, line.means[i], line.overlap});
      }
    }
    Line values;
    values.reserve(columns.size());
    for (analysis::Parts& parts : columns) {
      values.push_back(figure_.combine(parts).value_or(NAN));
      parts.clear();
    }
    if (std::any_of(values.begin(), values.end(), [](double value) { return !std::isnan(value); }))
      by_node_.push_back({name, std::move(values)});
  }
  by_node_ = in_order_of_names(std::move(by_node_));
}

std::vector<NamedLine> Panel::by_row() const {
  std::vector<NamedLine> lines;
  for (const auto& [name, cells] : rows_) {
    Line& values = lines.emplace_back(NamedLine{name}).values;
    for (const auto [sum, count] : cells)
      values.push_back(count > 0 && std::isfinite(sum) ? sum / count : NAN);
  }
  return in_order_of_names(std::move(lines));
}

void Panel::add_extremes(Spread& spread) const {
  for (const auto& [name, node] : nodes_) {
    for (size_t column = 0; node.only_set && column < node.extremes.size(); ++column) {
      spread.low[column] = std::fmin(spread.low[column], node.extremes[column].first);
      spread.high[column] = std::fmax(spread.high[column], node.extremes[column].second);
    }
  }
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
