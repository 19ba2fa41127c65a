#include "analysis/jobs/job.hpp"

#include "analysis/jobs/node_use.hpp"
#include "analysis/jobs/runs.hpp"
#include "core/base/format.hpp"

namespace tessera::analysis {
namespace {

/// A job that has not been seen to end counts as running for this long after a sample was due.
constexpr Nanos longest_silence = 2min;

/// A job gets totals only if at least this share of the nodes that it held have samples of it.
constexpr double least_seen_share = 0.9;

bool is_sampled(const JobSpan& span) {
  return span.source == span_source::cgroup || span.source == span_source::stamp;
}

void take_facts(const JobSpan& span, Job& job) {
  for (size_t i = 0; i < fact_names.size(); ++i) {
    if (!span.facts.at(i).empty()) job.facts.at(i) = span.facts.at(i);
  }
  for (const auto& [peak, kept] : {std::pair(Peak::uid, &job.uid),
                                   {Peak::restarts, &job.restarts},
                                   {Peak::node_count, &job.node_count},
                                   {Peak::time_limit, &job.time_limit}}) {
    if (span.peaks[peak]) *kept = span.peaks[peak];
  }
}

/// Sets its facts and its times. The scheduler's word counts for more than the job's own.
void describe(const JobRun& run, Nanos now, Job& job) {
  job.start = run.period.since;
  job.end = run.period.until;
  for (auto span = run.spans.begin(); span != run.spans.end(); ++span) {
    if (!shows_presence(*span)) continue;
    take_facts(*span, job);
    const auto is_later = [&](const JobSpan& other) {
      return shows_presence(other) && other.last > span->last;
    };
    const auto next_node = std::find_if(
        span, run.spans.end(), [&](const JobSpan& other) { return other.node != span->node; });
    if (!is_over(*span) && std::none_of(span, next_node, is_later) &&
        now - span->last < (is_sampled(*span) ? 2 * interval_of(*span) + longest_silence
                                              : longest_without_notice)) {
      job.is_running = true;
    }
  }
  if (!run.record) return;
  take_facts(*run.record, job);
  // sacct cuts its times to whole seconds, which would lengthen a short job by much.
  if (run.record->start && *run.record->start + 1s < job.start) job.start = *run.record->start;
  job.end = std::max(job.end, run.record->end.value_or(job.end));
  if (run.record->end) job.is_running = false;
}

/// Nothing unless every node has the value, since a part would pass for the whole.
template <class Get>
Number sum_over(const std::vector<NodeUse>& nodes, Get get) {
  double sum = 0;
  for (const NodeUse& node : nodes) {
    const Number value = std::invoke(get, node);
    if (!value) return std::nullopt;
    sum += *value;
  }
  return sum;
}

/// Takes only the scheduler's count, since a job can put any number in its environment.
double count_nodes(const JobRun& run, const Job& job) {
  Number count = run.record ? run.record->peaks[Peak::node_count] : std::nullopt;
  for (const JobSpan& span : run.spans) {
    if (span.source == span_source::notice) count = std::max(count, span.peaks[Peak::node_count]);
  }
  return std::max(count.value_or(1), static_cast<double>(job.nodes.size()));
}

void add_up(Job& job, double node_count) {
  const std::vector<NodeUse>& nodes = job.nodes;
  for (const NodeUse& node : nodes) job.coverage += node.coverage;
  job.coverage /= std::max(node_count, 1.0);
  if (nodes.empty() || static_cast<double>(nodes.size()) < least_seen_share * node_count) return;
  for (const auto member :
       {&Use::cpu_count, &Use::memory_peak, &Use::memory_with_cache, &Use::memory_limit})
    job.*member = sum_over(nodes, member);
  for (size_t i = 0; i < total_names.size(); ++i)
    job.totals.at(i) = sum_over(nodes, [i](const NodeUse& node) { return node.totals.at(i); });
  if (job.memory_peak && job.memory_limit > 0)
    job.memory_efficiency = 100 * *job.memory_peak / job.memory_limit.value_or(1);

  double cpu_used = 0;
  double cpu_held = 0;
  double gpu_busy = 0;
  size_t gpus_measured = 0;
  for (const NodeUse& node : nodes) {
    job.is_energy_estimated = job.is_energy_estimated || node.is_energy_estimated;
    // A kill on one node is a fact, whatever the others can count.
    if (node.totals[Total::oom_kills] > job.totals[Total::oom_kills].value_or(0)) {
      job.totals[Total::oom_kills] = sum_over(nodes, [](const NodeUse& one) {
        return Number(one.totals[Total::oom_kills].value_or(0));
      });
    }
    cpu_used += node.cpu_efficiency.value_or(0) * node.cpu_seconds_measured;
    cpu_held += node.cpu_efficiency ? node.cpu_seconds_measured : 0;
    job.gpu_count += node.gpus.size();
    for (const GpuUse& gpu : node.gpus) {
      gpu_busy += gpu.busy.value_or(0);
      gpus_measured += gpu.busy ? 1 : 0;
    }
  }
  if (cpu_held > 0) job.cpu_efficiency = cpu_used / cpu_held;
  if (gpus_measured > 0) job.gpu_efficiency = gpu_busy / static_cast<double>(gpus_measured);
}

/// The file servers know a job's traffic also where it shares its nodes.
void add_servers(const std::vector<JobSpan>& spans, Job& job) {
  for (const Total total : {Total::filesystem, Total::filesystem_operations}) {
    if (!job.totals[total]) job.totals[total] = total_on_servers(spans, total);
  }
}

}  // namespace

std::string Job::array_id() const {
  if (facts[Fact::array_job_id].empty() || facts[Fact::array_task_id].empty()) return "";
  return facts[Fact::array_job_id] + "_" + facts[Fact::array_task_id];
}

std::string Job::owner() const {
  return facts[Fact::user].empty() && uid ? fmt::format("{:.0f}", *uid) : facts[Fact::user];
}

std::vector<Job> summarise(std::vector<JobSpan> spans, Nanos now) {
  std::vector<Job> jobs;
  const std::string id = spans.empty() ? "" : spans.front().job_id;
  for (const JobRun& run : split_into_runs(std::move(spans))) {
    Job& job = jobs.emplace_back();
    job.id = id;
    describe(run, now, job);
    // The scheduler may call a node by another name, so its notices count only where nothing else
    // does.
    const auto is_on_node =
        std::ranges::any_of(run.spans, is_sampled) ? is_sampled : shows_presence;
    for (auto first = run.spans.begin(); first != run.spans.end();) {
      const auto end = std::find_if(first, run.spans.end(),
                                    [&](const JobSpan& span) { return span.node != first->node; });
      if (std::any_of(first, end, is_on_node))
        job.nodes.push_back(use_of_node({first, end}, {job.start, job.end}));
      first = end;
    }
    add_up(job, count_nodes(run, job));
    if (!run.shares_io) add_servers(run.spans, job);
  }
  return jobs;
}

}  // namespace tessera::analysis
