#include "analysis/jobs/node_use.hpp"

#include <map>
#include <utility>

#include "analysis/jobs/gpu_use.hpp"
#include "analysis/jobs/runs.hpp"

namespace tessera::analysis {
namespace {

/// The CPU time up to the last sample that still had an energy.
Number metered_cpu_time(Spans spans) {
  while (!spans.empty() && !spans.back()->last_totals[Total::energy]) spans.pop_back();
  return own_growth(spans, Total::cpu_time).amount;
}

void add_cgroup(const Spans& spans, Period period, NodeUse& use) {
  for (size_t index = 0; index < total_names.size(); ++index)
    use.totals.at(index) = own_growth(spans, static_cast<Total>(index)).amount;
  if (const Number used = use.totals[Total::cpu_time];
      used && metered_cpu_time(spans) < least_measured_share * *used)
    use.totals[Total::energy].reset();
  use.is_energy_estimated = use.totals[Total::energy].has_value();
  use.memory_with_cache = peak_of(spans, Peak::memory_with_cache);
  use.memory_limit = peak_of(spans, Peak::memory_limit);
  use.memory_peak = peak_of(spans, Peak::memory);
  // No sample saw the peak of a job that was too short, or that was killed for it.
  if (!use.memory_peak || use.totals[Total::oom_kills] > 0)
    use.memory_peak = std::max(use.memory_peak, use.memory_with_cache);

  // The CPUs were held all the time, though the job may have come late or left early.
  const JobSpan& first = *spans.front();
  // A job that ended while the daemon was down has an end, but no last totals.
  const JobSpan& last = **std::ranges::max_element(spans, {}, [](const JobSpan* span) {
    return std::pair(span->last_totals[Total::cpu_time].has_value(), span->last);
  });
  Number used = use.totals[Total::cpu_time];
  if (used && !first.start) *used -= first.first_totals[Total::cpu_time].value_or(0);
  // If the daemon restarted, the end that it reports is only when the job was last seen.
  const bool ended_unseen =
      last.end && last.first >= *last.end && std::ranges::any_of(spans, [&](const JobSpan* span) {
        return span->track != last.track && !is_over(*span) && span->start == last.start;
      });
  const Nanos until = ended_unseen ? finish_of(last) : last.end ? period.until : last.last;
  const Nanos measured = until - (first.start ? period.since : first.first);
  use.cpu_seconds_measured = use.cpu_count.value_or(0) * to_seconds(measured);
  use.cpu_efficiency = percent(used, use.cpu_seconds_measured);
}

void add_node_alone(const Sources& sources, Period period, NodeUse& use) {
  const Growth cpu = sources.growth_of_node(Total::cpu_time);
  use.totals[Total::cpu_time] = cpu.amount;
  // The id is on all of the node's sets, but the job is judged by this one.
  if (const auto spans = sources.node.find(total_names[static_cast<size_t>(Total::cpu_time)]);
      spans != sources.node.end() && is_partial(spans->second, cpu, period, use)) {
    use.totals[Total::cpu_time].reset();
    use.coverage = coverage_of(spans->second, period);
  }
  use.cpu_seconds_measured = use.cpu_count.value_or(0) * cpu.seconds;
  use.cpu_efficiency = percent(cpu.amount, use.cpu_seconds_measured);
  use.memory_peak = sources.peak_of_node(Peak::memory);
  use.memory_limit = sources.peak_of_node(Peak::memory_limit);
}

}  // namespace

bool holds_whole_node(Number held, Number allocated, Number of_node) {
  if (held) return of_node && held >= of_node;
  return !allocated || (of_node && allocated >= of_node);
}

Number total_on_servers(std::span<const JobSpan> spans, Total total) {
  std::map<std::pair<std::string_view, std::string_view>, Spans> by_server;
  for (const JobSpan& span : spans) {
    if (span.source == span_source::io) by_server[{span.node, span.part}].push_back(&span);
  }
  Number sum;
  for (const auto& [server, its] : by_server) add_to(sum, own_growth(its, total).amount);
  return sum;
}

NodeUse use_of_node(std::span<const JobSpan> spans, Period period) {
  const Sources sources(spans);
  const Spans& cgroups = sources.cgroups;
  const Number node_cpus =
      std::max(peak_of(cgroups, Peak::node_cpu_count), sources.peak_of_node(Peak::node_cpu_count));
  const Number held = peak_of(cgroups, Peak::cpu_count);
  const Number allocated = peak_of(cgroups, Peak::allocated_cpus);
  const double enough_seconds = least_measured_share * to_seconds(period.until - period.since);

  NodeUse use;
  use.name = spans.front().node;
  // The node's values carry a job's id only while it is alone there.
  use.is_whole = cgroups.empty() ||
                 (holds_whole_node(held, allocated, node_cpus) &&
                  (held || sources.growth_of_node(Total::cpu_time).seconds >= enough_seconds));
  use.cpu_count = held ? held : allocated ? allocated : cgroups.empty() ? node_cpus : std::nullopt;
  use.coverage = coverage_of(cgroups.empty() ? sources.stamps : cgroups, period);
  cgroups.empty() ? add_node_alone(sources, period, use) : add_cgroup(cgroups, period, use);

  bool has_energy_of_apus = false;
  for (const Total total :
       {Total::energy, Total::disk, Total::fabric, Total::filesystem, Total::network}) {
    if (!use.is_whole) break;
    // APUs measure their whole sockets, so their energy takes the place of RAPL's.
    Growth growth = node_growth(sources.apus, total, true);
    if (growth.amount && growth.seconds >= enough_seconds) {
      has_energy_of_apus = true;
    } else {
      growth = sources.growth_of_node(total);
    }
    if (!growth.amount || growth.seconds < enough_seconds) continue;
    use.totals[total] = growth.amount;
    if (total == Total::energy) use.is_energy_estimated = false;
  }
  add_gpus(sources, period, use);
  // The energy of the CPUs or of the GPUs alone would pass for the whole.
  Number& energy = use.totals[Total::energy];
  const Number of_gpus = energy_of_gpus(sources, use, has_energy_of_apus, enough_seconds);
  energy = energy && of_gpus ? Number(*energy + *of_gpus) : std::nullopt;
  return use;
}

}  // namespace tessera::analysis
