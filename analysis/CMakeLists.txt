# What samples mean, whether they come from a store or from a daemon. It does no I/O.
add_library(tessera_analysis STATIC
  clock_steps.cpp coverage.cpp default_period.cpp deleted.cpp downsampler.cpp epoch_runs.cpp
  extent.cpp figure_reader.cpp figure_stream.cpp figure_table.cpp figures.cpp hardware.cpp
  intervals.cpp node_rollups.cpp overlap.cpp overview.cpp
  paces.cpp pair_stream.cpp present.cpp query.cpp rates.cpp rollup.cpp schemas.cpp times.cpp
  values.cpp
  events.cpp fleet.cpp
  access/own_runs.cpp access/store_view.cpp
  alerts/alert.cpp alerts/book.cpp alerts/builtin_rules.cpp alerts/config_check.cpp
  alerts/idle_gpus.cpp alerts/rule.cpp alerts/site_rules.cpp
  jobs/filter.cpp jobs/findings.cpp jobs/gpu_use.cpp jobs/indexer.cpp jobs/job.cpp jobs/laggard.cpp
  jobs/node_spans.cpp jobs/node_use.cpp jobs/reader.cpp jobs/readings.cpp jobs/runs.cpp jobs/search.cpp
  jobs/span.cpp jobs/tally.cpp jobs/thresholds.cpp
  plots/choice.cpp plots/lines.cpp plots/panel.cpp plots/plotter.cpp plots/rollup_plots.cpp)
target_link_libraries(tessera_analysis PUBLIC tessera_core)
