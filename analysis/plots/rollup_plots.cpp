#include "analysis/plots/rollup_plots.hpp"

#include <set>

#include "analysis/figure_stream.hpp"
#include "analysis/jobs/reader.hpp"
#include "analysis/jobs/search.hpp"
#include "analysis/plots/step_samples.hpp"
#include "analysis/rollup.hpp"
#include "analysis/schemas.hpp"
#include "core/base/error.hpp"
#include "core/config/host_names.hpp"

namespace tessera::analysis {
namespace {

/// A shorter period would have too few steps to be worth a plot.
constexpr Nanos shortest_period = 30min;
/// Raw samples are read for up to this much time, added over the nodes.
constexpr Nanos most_raw_node_time = 12h;
constexpr Nanos longest_raw_period = 6h;
/// For more nodes than this, rolling up the newest samples takes longer than all the rest.
constexpr size_t many_nodes = 200;
/// A step's rollups are ready this long after its end.
constexpr Nanos rollup_delay = 1min;
constexpr size_t most_short_rollups = 200'000;

size_t count_nodes(const std::optional<HostList>& nodes, size_t in_store) try {
  return nodes ? nodes->expand(std::max<size_t>(in_store, many_nodes)).size() : in_store;
} catch (const UsageError&) {
  return in_store;
}

/// The shortest round step that gives no more than `columns`.
Nanos choose_step(Nanos length, size_t columns, bool only_hours) {
  const Nanos least = length / static_cast<int64_t>(columns);
  for (const Nanos step : {5min, 10min, 15min, 20min, 30min}) {
    if (!only_hours && step >= least) return step;
  }
  for (const Nanos step : {1h, 2h, 3h, 4h, 6h, 12h}) {
    if (step >= least) return step;
  }
  // With a longer step than a decade, the end of the last one could overflow.
  return std::min<int64_t>(least / 24h + 1, 3650) * 24h;
}

class RollupPlotter {
 public:
  RollupPlotter(Reader& store, const PlotQuery& query) : store_(store), query_(query) {}

  std::optional<Plots> run(const std::vector<Figure>& figures) {
    if (!find_run() || !choose_axis()) return std::nullopt;
    for (const Figure& figure : figures)
      plots_.panels.emplace_back(figure, plots_.axis, query_.with_rows);
    std::vector<Panel*> of_table;
    for (Panel& panel : plots_.panels) {
      // The figures' own rollups have neither rows nor sets.
      if (is_table_figure(panel.figure()) && query_.scope.sets.empty()) of_table.push_back(&panel);
    }
    if (!read_figures(of_table)) of_table.clear();
    std::vector<Panel*> of_all_nodes;
    std::vector<Panel*> of_shared_nodes;
    for (Panel& panel : plots_.panels) {
      const bool is_filled = std::ranges::count(of_table, &panel) > 0 && !panel.keeps_rows();
      (is_filled ? of_shared_nodes : of_all_nodes).push_back(&panel);
    }
    if (!read_sets(of_all_nodes, nodes_of({true, false})) ||
        (job_ && !read_sets(of_shared_nodes, nodes_of({false})))) {
      return std::nullopt;
    }
    return std::move(plots_);
  }

 private:
  using Nodes = std::optional<std::vector<std::string>>;
  using SetNames = std::set<std::pair<std::string, std::string>>;

  /// A job's steps can be told from others' only if it ran once.
  bool find_run() {
    if (!query_.job) return true;
    auto [jobs, is_complete] = look_up_job(store_, *query_.job, query_.scope.period);
    std::erase_if(jobs, [&](const Job& job) {
      return query_.scope.period.within({job.start, job.end + 1ns}).is_empty();
    });
    if (!is_complete || jobs.size() != 1) return false;
    job_ = std::move(jobs.front());
    const std::vector<std::string> nodes = *nodes_of({true, false});
    return nodes.empty() || host_list_of(nodes);
  }

  /// The job's chosen nodes that it held whole, or in part. Nothing if there is no job.
  Nodes nodes_of(std::initializer_list<bool> are_whole) const {
    if (!job_) return std::nullopt;
    std::vector<std::string> names;
    for (const NodeUse& node : job_->nodes) {
      if (std::ranges::count(are_whole, node.is_whole) > 0 &&
          (!query_.scope.nodes || query_.scope.nodes->contains(node.name))) {
        names.push_back(node.name);
      }
    }
    return names;
  }

  bool choose_axis() {
    Period period = query_.scope.period;
    const Nanos length = period.until - period.since;
    const std::optional<Outline> outline = store_.outline(period);
    const size_t nodes =
        job_ ? nodes_of({true, false})->size()
             : count_nodes(query_.scope.nodes, outline ? outline->node_count : many_nodes);
    const bool are_few =
        length < shortest_period || (length <= longest_raw_period &&
                                     length * static_cast<int64_t>(nodes) <= most_raw_node_time);
    if (are_few && store_.only_rolled_up(period).empty()) return false;

    const bool only_hours =
        (outline && outline->has_only_hourly_rollups) ||
        (length >= 12h && static_cast<size_t>(length / rollup_step) * nodes > most_short_rollups);
    const Nanos step = choose_step(length, query_.columns, only_hours);
    read_step_ = step >= 1h ? 1h : rollup_step;
    const Nanos ready = start_of_step(wall_now() - rollup_delay, rollup_step);
    if (query_.prefers_speed && outline && nodes > many_nodes && ready > period.since)
      period.until = std::min(period.until, ready);
    period_ = {start_of_step(period.since, step),
               start_of_step(period.until - 1ns, rollup_step) + rollup_step};
    const Nanos until = start_of_step(period.until - 1ns, step) + step;
    if (outline && outline->has_only_hourly_rollups) period_.until = until;
    plots_ = {{{period_.since, until}, static_cast<size_t>((until - period_.since) / step)}, true};
    return true;
  }

  /// Nothing if there is nothing to read.
  std::optional<Selection> scope_of(const Nodes& nodes) const {
    if (nodes && nodes->empty()) return std::nullopt;
    Selection scope = query_.scope;
    scope.period = period_;
    if (nodes) scope.nodes = host_list_of(*nodes);
    return scope;
  }

  Period job_period() const { return job_ ? Period{job_->start, job_->end + 1ns} : Period(); }

  /// Whether this is the step in which a set first has the job. Its first rate began before the
  /// job. `seen` has the sets so far.
  bool begins_job(const Sample& step, SetNames& seen) const {
    return job_ && period_.since < job_->start + time_held(rollup_step) &&
           seen.emplace(step.set->producer.name, step.set->name).second;
  }

  static bool is_rate(const Panel& panel) { return !panel.figure().sources.front().reads_gauges; }

  /// False if the store keeps no rollups of the figures.
  bool read_figures(const std::vector<Panel*>& panels) {
    std::optional<Selection> selection = scope_of(nodes_of({true}));
    if (!selection || panels.empty()) return true;
    selection->schema = figures_schema;
    for (const Panel* panel : panels) selection->metrics.push_back(panel->figure().name);
    std::vector<size_t> cells;
    const std::vector<const Figure*> chosen = figures_matching(selection->metrics);
    cells.reserve(panels.size());
    for (const Panel* panel : panels)
      cells.push_back(std::ranges::find(chosen, panel->figure().name, &Figure::name) -
                      chosen.begin());

    const auto take = [&](const Rollup& rollup) {
      if (job_ && rollup.job_id != job_->id) return;
      for (size_t i = 0; i < panels.size(); ++i) {
        const Rollup::Cell& cell = rollup.cells[cells[i]];
        if (cell.count == 0) continue;
        panels[i]->add_values(rollup.set->producer.name, rollup.last_time, cell.sum, cell.count);
        for (const uint64_t bits : {cell.value, cell.most})
          panels[i]->add_extreme(rollup.last_time, std::bit_cast<double>(bits));
      }
    };
    return store_.read_figure_rollups(*selection, read_step_, take);
  }

  bool read_sets(const std::vector<Panel*>& panels, const Nodes& nodes) {
    const std::optional<Selection> scope = scope_of(nodes);
    if (!scope) return true;
    for (const Statistic statistic : {Statistic::mean, Statistic::min, Statistic::max}) {
      std::vector<Panel*> filled = panels;
      // Rollups have no extremes of rates, and those of rows need not have come at one moment.
      std::erase_if(filled, [&](const Panel* panel) {
        return statistic != Statistic::mean &&
               (!panel->figure().row_name.empty() || is_rate(*panel));
      });
      if (!filled.empty() && !read_statistic(filled, *scope, statistic)) return false;
    }
    return true;
  }

  bool read_statistic(const std::vector<Panel*>& panels, const Selection& scope,
                      Statistic statistic) {
    const bool of_rates =
        std::ranges::any_of(panels, [](const Panel* panel) { return is_rate(*panel); });
    StepSamples steps(store_, {read_step_, of_rates, statistic}, job_period());
    JobReader of_job(steps, query_.job, scope);
    std::vector<Figure> figures;
    figures.reserve(panels.size());
    for (const Panel* panel : panels) figures.push_back(panel->figure());
    SetNames seen;
    bool is_of_node = false;
    const auto take = [&](const Sample& sample) {
      const bool is_first = is_of_node && begins_job(sample, seen);
      for (Panel* panel : panels) {
        const Figure& figure = panel->figure();
        if (is_first && is_rate(*panel)) continue;
        if (statistic == Statistic::mean) {
          panel->add(sample, sample.time);
        } else if (const Number value = figure.combine(figure.parts_of(sample))) {
          panel->add_extreme(sample.time, *value);
        }
      }
      return true;
    };
    const std::vector<SchemaSummary> schemas = of_job.schemas();
    for (Selection& selection : selections_for(figures, schemas, scope)) {
      if (has_undeclared_counters(figures, selection.schema)) return false;
      using Division = JobFilter::Division;
      const Division division = JobFilter::division_of(find_schema(schemas, selection.schema));
      is_of_node = division == Division::none || division == Division::by_cpu;
      if (division >= Division::by_job_elsewhere) selection.nodes = query_.scope.nodes;
      of_job.read(selection, {take});
    }
    return !steps.was_refused();
  }

  /// A store takes those for gauges, and has no rollups of their rates.
  static bool has_undeclared_counters(const std::vector<Figure>& figures,
                                      const std::string& schema) {
    return std::ranges::any_of(figures, [&](const Figure& figure) {
      return std::ranges::any_of(figure.sources, [&](const Source& source) {
        return source.has_undeclared_counters && source.reads(schema);
      });
    });
  }

  Reader& store_;
  const PlotQuery& query_;
  std::optional<Job> job_;
  Period period_;  ///< What is read. It may end within the last column.
  Nanos read_step_{};
  Plots plots_;
};

}  // namespace

std::optional<Plots> plot_rollups(Reader& store, const PlotQuery& query,
                                  const std::vector<Figure>& figures) {
  return RollupPlotter(store, query).run(figures);
}

}  // namespace tessera::analysis
