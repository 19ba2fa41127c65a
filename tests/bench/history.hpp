// The benchmarks of the history store, on the modelled site.
#pragma once

#include "tests/support/program.hpp"

namespace tessera::test {

/// `store` holds other samples to measure, in place of the model's. It may be empty.
void bench_history_size(const std::string& store);
void bench_history_collector(int nodes, int minutes);
/// sqlite and VictoriaMetrics get only `few_nodes`, and that share of the days.
void bench_history_queries(int nodes, int few_nodes);

struct QueryCost {
  double seconds = 0;
  double mib = 0;
  size_t lines = 0;
};

/// Of `tessera query ARGUMENTS`: the quickest of some runs.
QueryCost time_query(const Words& arguments, int runs = 3);

}  // namespace tessera::test
