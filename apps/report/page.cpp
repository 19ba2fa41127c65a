#include "apps/report/page.hpp"

#include <report_assets.hpp>

#include <algorithm>
#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <cmath>
#include <set>

#include <tessera/json.hpp>

#include "core/base/format.hpp"
#include "core/base/installation.hpp"
#include "core/base/text.hpp"

namespace tessera::report {
namespace {

constexpr size_t max_outliers = 10;
/// A map has at most about this many cells, of a byte each.
constexpr size_t max_cells = 100'000;
constexpr size_t least_columns = 30;

std::string quoted(std::string_view text) {
  std::string json;
  append_json_text(json, printable(text));
  // Inside a script element, only "</" and "<!" mean anything to HTML.
  for (size_t at = json.find('<'); at != std::string::npos; at = json.find('<', at))
    json.replace(at, 1, "\\u003c");
  return json;
}

std::string number(double value) {
  return std::isfinite(value) ? fmt::format("{:.6g}", value) : "null";
}

template <class Items, class Render>
std::string list(const Items& items, Render render) {
  std::string text = "[";
  for (const auto& item : items) text.append(text.size() > 1 ? "," : "").append(render(item));
  return text + "]";
}

std::string base64(const std::string& bytes) {
  using namespace boost::archive::iterators;
  using Encoder = base64_from_binary<transform_width<std::string::const_iterator, 6, 8>>;
  return {Encoder(bytes.begin()), Encoder(bytes.end())};
}

/// The means of each `step` columns, or a gap where half of them are.
Line narrowed(const Line& values, size_t step) {
  Line result;
  for (size_t first = 0; first < values.size(); first += step) {
    double sum = 0;
    size_t count = 0;
    for (size_t column = first; column < first + step; ++column) {
      if (std::isnan(values[column])) continue;
      sum += values[column];
      ++count;
    }
    result.push_back(2 * count > step ? sum / static_cast<double>(count) : NAN);
  }
  return result;
}

/// A byte for each cell: 0 for a gap, and 1 to 255 from the least value to the greatest.
std::string heat_map(std::vector<NamedLine> lines, size_t columns) {
  size_t step = 1;
  while (lines.size() * columns / step > max_cells && columns / step > least_columns &&
         columns % (2 * step) == 0)
    step *= 2;
  double low = 0;
  double high = 0;
  for (NamedLine& line : lines) {
    line.values = narrowed(line.values, step);
    for (const double value : line.values) {
      low = std::fmin(low, value);
      high = std::fmax(high, value);
    }
  }
  std::string cells;
  for (const NamedLine& line : lines) {
    for (const double value : line.values) {
      const double share = high > low ? (value / 2 - low / 2) / (high / 2 - low / 2) : 0;
      cells += static_cast<char>(std::isnan(value) ? 0 : 1 + std::lround(254 * share));
    }
  }
  return fmt::format(R"({{"low":{},"high":{},"columns":{},"cells":"{}"}})", number(low),
                     number(high), columns / step, base64(cells));
}

/// A line for each of `names`, so that a node is at one height in every map.
std::vector<NamedLine> for_all(const std::vector<std::string>& names, std::vector<NamedLine> lines,
                               size_t columns) {
  std::vector<NamedLine> all;
  all.reserve(names.size());
  auto line = lines.begin();
  for (const std::string& name : names) {
    all.push_back(line != lines.end() && line->name == name ? std::move(*line++)
                                                            : NamedLine{name, Line(columns, NAN)});
  }
  return all;
}

std::string describe(const Panel& panel, const std::vector<std::string>& all_nodes,
                     size_t nodes_heard, size_t columns) {
  const auto name_of = [](const NamedLine& line) { return quoted(line.name); };
  std::vector<NamedLine> nodes = panel.by_node();
  Spread spread = spread_of(nodes);
  panel.add_extremes(spread);
  std::vector<Outlier> outliers = find_outliers(nodes, spread.median);
  const size_t outlier_count = outliers.size();
  outliers.resize(std::min(outlier_count, max_outliers));
  // Hardware that only a few nodes have gets a map of those alone.
  const bool is_common = 2 * nodes.size() > nodes_heard;
  std::string text = fmt::format(
      R"({{"title":{},"unit":{},"low":{},"median":{},"high":{},"outlierCount":{},"outliers":{},"nodeNames":{})",
      quoted(panel.figure().title), quoted(panel.figure().unit), list(spread.low, number),
      list(spread.median, number), list(spread.high, number), outlier_count,
      list(outliers,
           [](const Outlier& one) {
             return fmt::format("[{},{},{}]", quoted(one.node), number(one.mean),
                                number(one.typical));
           }),
      is_common ? "null" : list(nodes, name_of));
  text += R"(,"nodes":)" +
          heat_map(is_common ? for_all(all_nodes, std::move(nodes), columns) : std::move(nodes),
                   columns);
  if (const std::vector<NamedLine> rows = panel.by_row(); !rows.empty()) {
    text += fmt::format(R"(,"rowName":{},"lacksRows":{},"rowNames":{},"rows":{})",
                        quoted(panel.figure().row_name), panel.lacks_rows(), list(rows, name_of),
                        heat_map(rows, columns));
  }
  return text + "}";
}

}  // namespace

std::string render_page(const std::string& title, const Axis& axis,
                        const std::vector<Panel>& panels,
                        const std::vector<std::string>& expected_nodes) {
  std::set<std::string> distinct;
  for (const Panel& panel : panels) {
    for (const NamedLine& line : panel.by_node()) distinct.insert(line.name);
  }
  const size_t heard = distinct.size();
  distinct.insert(expected_nodes.begin(), expected_nodes.end());
  std::vector<std::string> nodes(distinct.begin(), distinct.end());
  std::sort(nodes.begin(), nodes.end(), in_natural_order);

  return fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "<meta http-equiv=\"Content-Security-Policy\" "
      "content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
      "<title>Tessera report</title>\n<style>\n{}</style>\n<body>\n"
      "<noscript>This report draws itself with JavaScript.</noscript>\n"
      "<script type=\"application/json\" id=\"data\">"
      R"({{"title":{},"version":{},"since":{},"until":{},"nodeNames":{},"panels":{}}})"
      "</script>\n<script>\n{}</script>\n</body>\n</html>\n",
      page_css, quoted(title), quoted(version()), axis.period.since / 1ms, axis.period.until / 1ms,
      list(nodes, quoted),
      list(panels, [&](const Panel& panel) { return describe(panel, nodes, heard, axis.columns); }),
      page_js);
}

}  // namespace tessera::report
