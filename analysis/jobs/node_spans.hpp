// What one node's spans say of a run: how its counters grew, and how much of it they cover.
#pragma once

#include <map>
#include <span>

#include "analysis/jobs/job.hpp"

namespace tessera::analysis {

using Spans = std::vector<const JobSpan*>;  // in the order of time

void add_to(Number& sum, Number value);
Number peak_of(const Spans& spans, Peak peak);
Number percent(Number part, double whole);

/// What a counter grew by, and in how many seconds.
struct Growth {
  Number amount;
  double seconds = 0;
};

/// For counters that are the job's own, which begin at zero with its cgroup or its hold on a GPU.
Growth own_growth(const Spans& spans, Total total);
/// For the node's counters, of which only the growth between the job's samples is the job's.
Growth node_growth(const Spans& spans, Total total, bool spans_join);

/// One node's spans, by source.
struct Sources {
  explicit Sources(std::span<const JobSpan> spans);

  Growth growth_of_node(Total total) const;
  Number peak_of_node(Peak peak) const;

  Spans cgroups;
  Spans stamps;
  Spans apus;
  std::map<std::string, Spans> held_gpus;
  std::map<std::string, Spans> node;
  std::map<std::string, Spans> node_gpus;
};

/// Its interval, or a guess.
Nanos usual_wait(const JobSpan& span);
/// In percent.
double coverage_of(const Spans& spans, Period period);
/// Whether a source missed much of what the job's coverage says was seen. Its total would then pass
/// for the whole.
bool is_partial(const Spans& spans, const Growth& growth, Period period, const NodeUse& use);

}  // namespace tessera::analysis
