#include "analysis/jobs/tally.hpp"

namespace tessera::analysis {
namespace {

/// A counter can span the run though most samples between its ends are lost.
bool is_cpu_time_known(const Job& job) {
  double measured = 0;
  for (const NodeUse& node : job.nodes) measured += node.cpu_seconds_measured;
  return measured >= least_measured_share * job.cpu_count.value_or(0) * to_seconds(job.elapsed());
}

}  // namespace

void Tally::add(const Job& job, Period period) {
  const Period within = period.within({job.start, job.end});
  const double seconds = within.is_empty() ? 0 : to_seconds(within.until - within.since);
  const auto count = [&](Number held, Number percent_used, Number& all, Number& wasted,
                         double& judged) {
    if (!held) return;
    const double hours = *held * seconds / 3600;
    all = all.value_or(0) + hours;
    if (!percent_used) return;
    wasted = wasted.value_or(0) + hours * std::max(100 - *percent_used, 0.0) / 100;
    judged += hours;
  };
  // What a small part of a run shows must not be charged for all of it.
  const auto if_seen = [&](Number percent) { return job.has_thin_coverage ? Number() : percent; };
  ++jobs;
  count(job.cpu_count, is_cpu_time_known(job) ? job.cpu_efficiency : if_seen(job.cpu_efficiency),
        cpu_hours, wasted_cpu_hours, judged_cpu_hours);
  count(job.gpu_count > 0 ? Number(job.gpu_count) : std::nullopt, if_seen(job.gpu_efficiency),
        gpu_hours, wasted_gpu_hours, judged_gpu_hours);
  count(job.memory_limit ? Number(*job.memory_limit / (1 << 30)) : std::nullopt,
        if_seen(job.memory_efficiency), memory_hours, wasted_memory_hours, judged_memory_hours);
  if (const Number joules = job.totals[Total::energy])
    energy = energy.value_or(0) +
             *joules * (job.elapsed() > 0ns ? seconds / to_seconds(job.elapsed()) : 1);
}

}  // namespace tessera::analysis
