#include "analysis/plots/panel.hpp"

#include <algorithm>

#include "analysis/figure_stream.hpp"

namespace tessera::analysis {
namespace {

void widen(Line& low, Line& high, size_t column, double value) {
  low[column] = std::fmin(low[column], value);
  high[column] = std::fmax(high[column], value);
}

void fill_holes(Line& line, size_t widest) {
  std::optional<size_t> last;
  for (size_t column = 0; column < line.size(); ++column) {
    if (std::isnan(line[column])) continue;
    if (last && column - *last - 1 <= widest)
      std::fill(&line[*last + 1], &line[column], line[column]);
    last = column;
  }
}

}  // namespace

void Panel::add(const Sample& sample, Nanos from) {
  if (from >= axis_.period.until || !figure_.reads(sample.set->schema->name)) return;
  const size_t last = axis_.column_of(sample.time);
  // The column of `from` has had the sample of that time.
  const size_t first = from < axis_.period.since ? 0 : std::min(axis_.column_of(from) + 1, last);
  Parts all;
  for (const Source& source : figure_.sources) {
    if (!source.reads(sample.set->schema->name)) continue;
    Parts parts = source.parts(sample);
    if (keeps_rows_ && sample.time >= axis_.period.since)
      add_to_rows(source.rows ? source.rows(sample) : parts, first, last);
    std::ranges::move(parts, std::back_inserter(all));
  }
  if (!all.empty() && sample.time >= axis_.period.since) add_to_node(sample, all, first, last);
  hold(sample, from, std::move(all), first);
}

/// Without this, a node's power would be that of its CPUs alone until its slow meter is read again.
void Panel::hold(const Sample& sample, Nanos from, Parts parts, size_t first) {
  const SetInfo& set = *sample.set;
  NodeLines& node = nodes_[set.producer.name];
  const auto [entry, is_new] = node.latest.try_emplace(set.schema->name + " " + set.name);
  LatestSample& before = entry->second;
  const Nanos interval = from < sample.time ? sample.time - from : assumed_interval;
  // The sample before a slow set's first lies outside what was read.
  if (!is_new && before.is_first && from < sample.time && before.time >= axis_.period.since &&
      before.time - interval < axis_.period.since) {
    node.in_gaps.push_back({before.held.parts, 0, axis_.column_of(before.time)});
  }
  before.held.end_column = std::min(before.held.end_column, first);
  if (before.held.first_column < before.held.end_column)
    node.in_gaps.push_back(std::move(before.held));

  const Nanos until = sample.time + time_held(interval);
  const size_t next = sample.time < axis_.period.since ? 0 : axis_.column_of(sample.time) + 1;
  size_t end = until < axis_.period.since ? 0 : axis_.column_of(until) + 1;
  // The last step of rollups may have just begun.
  if (next > 0 && next + 1 == axis_.columns) end = axis_.columns;
  before = {sample.time, is_new, {std::move(parts), next, end}};
}

void Panel::add_values(const std::string& node, Nanos time, double sum, uint64_t count) {
  std::vector<Cell>& cells = nodes_[node].whole;
  cells.resize(axis_.columns);
  Cell& cell = cells[axis_.column_of(time)];
  cell.sum += sum;
  cell.count += static_cast<double>(count);
}

void Panel::add_extreme(Nanos time, double value) {
  if (axis_.period.contains(time)) widen(low_, high_, axis_.column_of(time), value);
}

void Panel::PartLine::add(size_t column, double value) {
  // Schemas are read one after another, so a later one may have the earlier times.
  if (means.empty() || column < first_column) {
    means.insert(means.begin(), means.empty() ? 1 : first_column - column, INFINITY);
    first_column = column;
  }
  means.resize(std::max(means.size(), column + 1 - first_column), INFINITY);
  float& mean = means[column - first_column];
  if (column != open_column) {
    if (std::isfinite(mean)) return;  // another set has been there already
    open_column = column;
    open = {};
    mean = NAN;
  }
  if (std::isnan(value)) return;
  open.sum += value;
  mean = static_cast<float>(open.sum / ++open.count);
}

void Panel::add_to_node(const Sample& sample, const Parts& parts, size_t first, size_t last) {
  NodeLines& node = nodes_[sample.set->producer.name];
  for (const Part& part : parts) {
    PartLine& line = node.parts[part.name];
    line.overlap = part.overlap;
    for (size_t column = first; column <= last; ++column) line.add(column, part.value);
  }

  if (node.first_set.empty()) {
    node.first_set = sample.set->name;
    node.high = node.low = Line(axis_.columns, NAN);
  }
  node.has_several_sets = node.has_several_sets || node.first_set != sample.set->name;
  if (!node.has_several_sets)
    widen(node.low, node.high, last, figure_.combine(parts).value_or(NAN));
}

void Panel::add_to_rows(const Parts& rows, size_t first, size_t last) {
  for (const Part& row : rows) {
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

bool Panel::lacks_extremes() const {
  return std::ranges::any_of(nodes_, [](const auto& node) { return node.second.has_several_sets; });
}

Line Panel::line_of(const NodeLines& node) const {
  Line values;
  values.reserve(axis_.columns);
  for (const Cell& cell : node.whole) values.push_back(cell.mean());
  if (!values.empty()) return values;

  std::vector<Parts> columns(axis_.columns);
  for (const auto& [part, line] : node.parts) {
    for (size_t i = 0; i < line.means.size(); ++i) {
      if (!std::isinf(line.means[i]))
        columns[line.first_column + i].push_back({part, line.means[i], line.overlap});
    }
  }
  const auto add_held = [&](const Held& held) {
    for (size_t column = held.first_column; column < held.end_column; ++column) {
      Parts& parts = columns[column];
      if (parts.empty()) continue;
      for (const Part& part : held.parts) {
        if (std::ranges::find(parts, part.name, &Part::name) == parts.end()) parts.push_back(part);
      }
    }
  };
  std::ranges::for_each(node.in_gaps, add_held);
  for (const auto& [set, sample] : node.latest) add_held(sample.held);
  for (const Parts& parts : columns) values.push_back(figure_.combine(parts).value_or(NAN));
  return values;
}

void Panel::finish() {
  for (const auto& [name, node] : nodes_) {
    Line values = line_of(node);
    if (std::ranges::all_of(values, [](double value) { return std::isnan(value); })) continue;
    by_node_.push_back({name, std::move(values)});
    for (size_t column = 0; !node.has_several_sets && column < node.low.size(); ++column) {
      for (const Line* extreme : {&node.low, &node.high})
        widen(low_, high_, column, (*extreme)[column]);
    }
  }
  nodes_.clear();
  by_node_ = in_order_of_names(std::move(by_node_));
}

void Panel::bridge(size_t most) {
  most_bridged_ = most;
  for (NamedLine& line : by_node_) fill_holes(line.values, most);
}

std::vector<NamedLine> Panel::by_row() const {
  std::vector<NamedLine> lines;
  for (const auto& [name, cells] : rows_) {
    Line& values = lines.emplace_back(NamedLine{name}).values;
    for (const Cell& cell : cells) values.push_back(cell.mean());
    fill_holes(values, most_bridged_);
  }
  return in_order_of_names(std::move(lines));
}

Spread Panel::spread() const {
  Spread spread = spread_of(by_node_);
  for (size_t column = 0; column < axis_.columns; ++column) {
    if (spread.count[column] == 0) continue;
    for (const Line* extreme : {&low_, &high_})
      widen(spread.low, spread.high, column, (*extreme)[column]);
  }
  return spread;
}

}  // namespace tessera::analysis
