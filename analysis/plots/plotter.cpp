#include "analysis/plots/plotter.hpp"

#include "analysis/deleted.hpp"
#include "analysis/figure_reader.hpp"
#include "analysis/figure_stream.hpp"
#include "analysis/intervals.hpp"
#include "analysis/jobs/reader.hpp"
#include "analysis/plots/choice.hpp"
#include "analysis/plots/rollup_plots.hpp"
#include "analysis/schemas.hpp"
#include "core/base/error.hpp"
#include "core/config/host_names.hpp"

namespace tessera::analysis {
namespace {

constexpr size_t most_plots = 100;
/// Past this, counters are thinned to a few samples for each column. Such a period is read from raw
/// samples only if the store has no rollups.
constexpr Nanos longest_unthinned = 6h;

bool reads_gauges(const std::vector<Figure>& figures, const std::string& schema) {
  return std::ranges::any_of(figures, [&](const Figure& figure) {
    return std::ranges::any_of(figure.sources, [&](const Source& source) {
      return source.reads_gauges && source.reads(schema);
    });
  });
}

/// For the figures whose parts are in several sets, such as the power of CPUs and GPUs.
void add_missing_extremes(Reader& store, Selection selection, std::vector<Panel>& panels) {
  std::vector<Panel*> lacking;
  for (Panel& panel : panels) {
    if (!is_table_figure(panel.figure()) || !panel.lacks_extremes()) continue;
    lacking.push_back(&panel);
    selection.metrics.push_back(panel.figure().name);
  }
  FigureReader with_figures(store);
  if (lacking.empty() || !selection.sets.empty() || !with_figures.computes(figures_schema)) return;
  selection.schema = figures_schema;
  with_figures.read(selection, {[&](const Sample& sample) {
                      for (Panel* panel : lacking) {
                        if (const Number value = number_of(sample, {}, panel->figure().name))
                          panel->add_extreme(sample.time, *value);
                      }
                      return true;
                    }});
}

Plots plot_samples(Reader& store, const PlotQuery& query, const std::vector<Figure>& figures,
                   const std::function<void(double)>& progress) {
  const Period period = query.scope.period;
  check_raw_samples(store, period);
  Plots plots{{period, query.columns}};
  for (const Figure& figure : figures)
    plots.panels.emplace_back(figure, plots.axis, query.with_rows);

  // The samples just outside the period stand for its first and last moments.
  Selection scope = query.scope;
  scope.period = {period.since - assumed_interval,
                  period.until + std::clamp<Nanos>(period.until - period.since, 30s, 2min)};
  const std::vector<SchemaSummary> schemas = store.schemas();
  const std::vector<Selection> selections = selections_for(figures, schemas, scope);
  double done = 0;
  for (const Selection& selection : selections) {
    std::optional<Axis> thinned_to;
    if (period.until - period.since > longest_unthinned &&
        !reads_gauges(figures, selection.schema)) {
      const bool has_rows = find_schema(schemas, selection.schema).has_rows();
      thinned_to = {period, query.columns * (has_rows ? 1 : 4)};
    }
    const auto take = [&](const Sample& rates, Nanos from) {
      for (Panel& panel : plots.panels) panel.add(rates, from);
    };
    read_overview(store, selection, thinned_to, take, [&](double share) {
      progress((done + share) / static_cast<double>(selections.size()));
    });
    ++done;
  }
  add_missing_extremes(store, query.scope, plots.panels);
  return plots;
}

/// The runs of empty columns that lie between values.
size_t count_holes(const NamedLine& line) {
  size_t runs = 0;
  for (size_t column = 0; column < line.values.size(); ++column)
    runs +=
        !std::isnan(line.values[column]) && (column == 0 || std::isnan(line.values[column - 1]));
  return std::max<size_t>(runs, 1) - 1;
}

/// A set whose interval is longer than a step has steps without a sample, which are no gaps.
/// Rollups do not record the interval, so it is measured from the raw samples of one node.
void bridge_slow_sets(Reader& store, const Axis& axis, Panel& panel) {
  const auto node = std::ranges::max_element(panel.by_node(), {}, count_holes);
  if (count_holes(*node) == 0) return;
  const Nanos step = (axis.period.until - axis.period.since) / static_cast<int64_t>(axis.columns);
  const bool has_raw = store.only_rolled_up(axis.period).empty();
  const Selection scope{.period = has_raw ? axis.period : Period(),
                        .nodes = host_list_of({node->name}),
                        .newest_first = true};
  Nanos longest{};
  for (const Selection& selection : selections_for({panel.figure()}, store.schemas(), scope)) {
    for (const Nanos interval : find_intervals(store, selection))
      longest = std::max(longest, interval);
  }
  if (longest > step) panel.bridge(static_cast<size_t>((longest - 1ns) / step));
}

}  // namespace

std::vector<Figure> figures_to_plot(Reader& store, const PlotQuery& query) {
  const std::vector<SchemaSummary> schemas = store.schemas();
  if (query.plots.empty()) return default_plots(schemas);
  std::vector<Figure> figures;
  for (const std::string& typed : query.plots) {
    for (Figure& figure : chosen_plots(schemas, typed)) figures.push_back(std::move(figure));
  }
  if (figures.size() > most_plots)
    fail<UsageError>("--plot: {} plots are over the limit of {}", figures.size(), most_plots);
  return figures;
}

std::vector<Selection> selections_for(const std::vector<Figure>& figures,
                                      const std::vector<SchemaSummary>& schemas,
                                      const Selection& scope) {
  std::vector<Selection> selections;
  for (const SchemaSummary& schema : schemas) {
    Selection selection = scope;
    selection.schema = schema.name;
    for (const Figure& figure : figures) {
      for (const Source& source : figure.sources) {
        if (source.reads(schema.name))
          std::ranges::copy(source.metrics, std::back_inserter(selection.metrics));
      }
    }
    if (!selection.metrics.empty()) selections.push_back(std::move(selection));
  }
  return selections;
}

Plots make_plots(Reader& store, const PlotQuery& query,
                 const std::function<void(double)>& progress) {
  JobReader of_job(store, query.job, query.scope);
  const std::vector<Figure> figures = figures_to_plot(of_job, query);
  std::optional<Plots> plots = plot_rollups(store, query, figures);
  if (!plots) plots = plot_samples(of_job, query, figures, progress);
  for (Panel& panel : plots->panels) panel.finish();
  std::erase_if(plots->panels, [](const Panel& panel) { return panel.by_node().empty(); });
  for (Panel& panel : plots->panels) {
    if (plots->is_of_rollups) bridge_slow_sets(store, plots->axis, panel);
  }
  return std::move(*plots);
}

}  // namespace tessera::analysis
