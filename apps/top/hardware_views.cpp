#include "apps/derive/indicators.hpp"
#include "apps/top/views.hpp"
#include "core/base/text.hpp"

namespace tessera::top {
namespace {

using derive::Figure;
using derive::number_of;
using derive::text_of;

constexpr int bar_width = 20;

std::string shown(Figure value, double unit = 1) {
  return value ? fmt::format("{:.0f}", *value / unit) : "-";
}

/// Calls visit(node name, node, set) for each fresh set of a schema.
template <class Visit>
void for_each_set(const Picture& picture, const std::string& only_node, std::string_view schema,
                  Visit visit) {
  for (const auto& [name, node] : picture.nodes()) {
    if (!only_node.empty() && name != only_node) continue;
    for (const auto& [set, state] : node) {
      if (!state.stale && state.sample.set->schema->name == schema) visit(name, node, state);
    }
  }
}

void add_bar(Frame& frame, const std::string& name, Figure percent) {
  frame.add(printable(fmt::format("    {:16} {:{}} {:>3}%", name, bar(percent, bar_width),
                                  bar_width + 2, shown(percent))));
}

/// The rows of `engines` that lie directly under `prefix`, or under it and a virtual function.
void add_engines(Frame& frame, const Sample* engines, const std::string& prefix) {
  for (size_t row = 0; engines != nullptr && row < engines->set->row_count(); ++row) {
    const std::string& label = engines->set->labels->names[row];
    if (!label.starts_with(prefix) || label.substr(prefix.size()).starts_with("gt")) continue;
    add_bar(frame, label.substr(prefix.size()), number_of(*engines, row, "busy"));
  }
}

/// Rows are ADDRESS/gtN. xe's engines belong to a GT, and i915's to the GPU.
void add_intel(Frame& frame, const std::string& name, const Node& node, const Sample& gts) {
  const std::string& set = gts.set->name;
  const auto sibling = node.find(set.substr(0, set.rfind('/')) + "/engines");
  const Sample* engines =
      sibling != node.end() && !sibling->second.stale ? &sibling->second.sample : nullptr;
  const std::vector<std::string>& labels = gts.set->labels->names;
  const auto address_of = [&](size_t row) { return labels[row].substr(0, labels[row].find('/')); };
  for (size_t row = 0; row < labels.size(); ++row) {
    const std::string address = address_of(row);
    if (row == 0 || address != address_of(row - 1)) {
      frame.add(printable(fmt::format("{}  {}  {}", name, text_of(gts, row, "driver"), address)),
                Style::heading);
    }
    const auto frequency = [&](const std::string& metric) {
      const Figure now = number_of(gts, row, metric);
      return shown(now ? now : number_of(gts, row, "mean_" + metric));
    };
    frame.add(printable(fmt::format("  {:4} {:5}  actual {:>4} MHz  requested {:>4} MHz{}",
                                    labels[row].substr(labels[row].find('/') + 1),
                                    text_of(gts, row, "role"), frequency("actual_frequency"),
                                    frequency("requested_frequency"),
                                    number_of(gts, row, "suspended") == 1 ? "  suspended" : "")));
    add_engines(frame, engines, labels[row] + "/");
    if (row + 1 == labels.size() || address != address_of(row + 1))
      add_engines(frame, engines, address + "/");
  }
}

void add_nvidia(Frame& frame, const std::string& name, const Sample& gpus) {
  for (size_t row = 0; row < gpus.set->row_count(); ++row) {
    frame.add(printable(fmt::format("{}  nvidia  {}  {}", name, text_of(gpus, row, "pci_address"),
                                    text_of(gpus, row, "name"))),
              Style::heading);
    frame.add(fmt::format(
        "  {} MHz  {} W  {} C  {} of {} MiB", shown(number_of(gpus, row, "sm_clock"), 1e6),
        shown(number_of(gpus, row, "power"), 1e6), shown(number_of(gpus, row, "temperature"), 1e3),
        shown(number_of(gpus, row, "memory_used"), 1 << 20),
        shown(number_of(gpus, row, "memory_total"), 1 << 20)));
    add_bar(frame, "kernels", number_of(gpus, row, "gpu_utilization"));
    add_bar(frame, "memory", number_of(gpus, row, "memory_utilization"));
  }
}

Style style_of(Figure stalled) {
  if (!stalled) return Style::faint;
  return *stalled >= 25 ? Style::hot : *stalled >= 5 ? Style::warm : Style::calm;
}

struct Grid {
  double worst = 0;
  Frame frame;
};

/// Rows are ROW_COLUMN, in that order.
Grid grid_of(const std::string& name, const SetState& state) {
  Grid grid;
  const Sample& tiles = state.sample;
  grid.frame.add(printable(fmt::format("{}  router {}", name, text_of(tiles, {}, "router"))),
                 Style::heading);
  const std::vector<std::string>& labels = tiles.set->labels->names;
  for (size_t row = 0; row < labels.size(); ++row) {
    const std::string line = labels[row].substr(0, labels[row].find('_'));
    if (row == 0 || !labels[row - 1].starts_with(line + "_"))
      grid.frame.add(printable(fmt::format("{:>2} ", line)));
    const Figure stalled = state.rates ? derive::tile_stalled(*state.rates, row) : std::nullopt;
    grid.worst = std::max(grid.worst, stalled.value_or(0));
    std::vector<Span>& spans = grid.frame.lines.back().spans;
    spans.push_back(
        {printable(fmt::format(" {:3} {:>3}", text_of(tiles, row, "link"), shown(stalled))),
         style_of(stalled)});
    spans.push_back({" "});
  }
  return grid;
}

}  // namespace

Frame gpus_view(const Picture& picture, const std::string& node) {
  Frame frame;
  for_each_set(picture, node, "xe_gts",
               [&](const std::string& name, const Node& sets, const SetState& state) {
                 add_intel(frame, name, sets, state.sample);
               });
  for_each_set(picture, node, "nvml",
               [&](const std::string& name, const Node&, const SetState& state) {
                 add_nvidia(frame, name, state.sample);
               });
  return frame;
}

Frame tiles_view(const Picture& picture, const std::string& node) {
  std::vector<Grid> grids;
  for_each_set(picture, node, "gpcd_gemini_tiles",
               [&](const std::string& name, const Node&, const SetState& state) {
                 grids.push_back(grid_of(name, state));
               });
  std::stable_sort(grids.begin(), grids.end(),
                   [](const Grid& one, const Grid& other) { return one.worst > other.worst; });
  Frame frame;
  if (grids.empty()) return frame;
  frame.lines.push_back({{{"Gemini tiles: link, and percent of time stalled  "},
                          {" under 5 ", Style::calm},
                          {" under 25 ", Style::warm},
                          {" more ", Style::hot}}});
  frame.fixed_lines = 1;
  for (const Grid& grid : grids)
    frame.lines.insert(frame.lines.end(), grid.frame.lines.begin(), grid.frame.lines.end());
  return frame;
}

}  // namespace tessera::top
