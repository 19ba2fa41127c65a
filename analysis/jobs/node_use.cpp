#include "analysis/jobs/node_use.hpp"

#include <map>
#include <utility>

#include "analysis/jobs/runs.hpp"

namespace tessera::analysis {
namespace {

using Spans = std::vector<const JobSpan*>;  // in the order of time

void add_to(Number& sum, Number value) {
  if (value) sum = sum.value_or(0) + *value;
}

Number peak_of(const Spans& spans, Peak peak) {
  Number most;
  for (const JobSpan* span : spans) most = std::max(most, span->peaks[peak]);
  return most;
}

Number percent(Number part, double whole) {
  return part && whole > 0 ? Number(std::min(100 * *part / whole, 100.0)) : std::nullopt;
}

/// What a counter grew by, and in how many seconds.
struct Growth {
  Number amount;
  double seconds = 0;
};

/// For counters that are the job's own, which begin at zero with its cgroup or its hold on a GPU.
Growth own_growth(const Spans& spans, Total total) {
  Growth growth;
  const JobSpan* before = nullptr;
  for (const JobSpan* span : spans) {
    const Number last = span->last_totals[total];
    if (!last) continue;
    const double known = before != nullptr ? before->last_totals[total].value_or(0) : 0;
    const bool is_same_counter =
        before != nullptr &&
        (span->first < before->last ||
         (span->start && span->start == before->start && total != Total::energy) ||
         ((span->start ? *span->start < finish_of(*before) : !is_over(*before)) &&
          span->first_totals[total] >= known));
    add_to(growth.amount, is_same_counter ? std::max(*last - known, 0.0) : *last);
    const Nanos from = is_same_counter
                           ? before->last
                           : std::max(begin_of(*span), before != nullptr ? before->last : 0ns);
    growth.seconds += to_seconds(std::max(span->last - from, 0ns));
    if (before == nullptr || span->last > before->last) before = span;
  }
  return growth;
}

/// For the node's counters, of which only the growth between the job's samples is the job's.
Growth node_growth(const Spans& spans, Total total, bool spans_join) {
  Growth growth;
  const JobSpan* before = nullptr;
  for (const JobSpan* span : spans) {
    Number first = span->first_totals[total];
    const Number last = span->last_totals[total];
    Nanos from = span->first;
    if (!first || !last || (before != nullptr && span->last <= before->last)) continue;
    // Samples were lost, but the counter went on.
    if (spans_join && before != nullptr && before->track == span->track && !before->has_ended &&
        before->last_totals[total] <= first) {
      first = before->last_totals[total];
      from = before->last;
    }
    // Two sets may measure the same thing at the same time.
    const double seconds =
        to_seconds(span->last - std::max(from, before != nullptr ? before->last : from));
    if (seconds > 0) {
      add_to(growth.amount, (*last - first.value_or(0)) * seconds / to_seconds(span->last - from));
      growth.seconds += seconds;
    }
    before = span;
  }
  return growth;
}

/// One node's spans, by source.
struct Sources {
  explicit Sources(std::span<const JobSpan> spans) {
    for (const JobSpan& span : spans) {
      if (span.source == span_source::cgroup) cgroups.push_back(&span);
      if (span.source == span_source::stamp) stamps.push_back(&span);
      if (span.source == span_source::gpu) held_gpus[span.part].push_back(&span);
      if (span.source == span_source::node)
        (span.part == apu_energy_part ? apus : node[span.part]).push_back(&span);
      if (span.source == span_source::node_gpu) node_gpus[span.part].push_back(&span);
    }
  }

  Growth growth_of_node(Total total) const {
    Growth sum;
    for (const auto& [part, spans] : node) {
      const Growth growth = node_growth(spans, total, true);
      add_to(sum.amount, growth.amount);
      sum.seconds = std::max(sum.seconds, growth.seconds);
    }
    return sum;
  }

  Number peak_of_node(Peak peak) const {
    Number most;
    for (const auto& [part, spans] : node) most = std::max(most, peak_of(spans, peak));
    return most;
  }

  Spans cgroups;
  Spans stamps;
  Spans apus;
  std::map<std::string, Spans> held_gpus;
  std::map<std::string, Spans> node;
  std::map<std::string, Spans> node_gpus;
};

Nanos usual_wait(const JobSpan& span) {
  return interval_of(span) > 0ns ? interval_of(span) : 1min;
}

double coverage_of(const Spans& spans, Period period) {
  if (spans.empty()) return 0;
  if (period.is_empty()) return 100;
  Nanos unknown{};
  const JobSpan* before = nullptr;
  const auto count_gap = [&](Nanos from, Nanos to, const JobSpan& span) {
    const Nanos interval = usual_wait(span);
    to = std::min(to, period.until);
    if (to - from > interval * 3 / 2) unknown += to - from - interval;
  };
  for (const JobSpan* span : spans) {
    // Before its start and after its end, the job is known not to have been on the node.
    const bool was_away = before == nullptr || is_over(*before);
    const Nanos known_until = before != nullptr ? before->last : period.since;
    if (!was_away || (before == nullptr && !span->start)) {
      count_gap(known_until, span->first, *span);
    } else if (span->start >= known_until) {
      count_gap(begin_of(*span), span->first, *span);
    }
    if (before == nullptr || span->last > before->last) before = span;
  }
  if (before != nullptr && !is_over(*before)) count_gap(before->last, period.until, *before);
  return std::max(100 - 100 * to_seconds(unknown) / to_seconds(period.until - period.since), 0.0);
}

/// Whether a source missed much of what the job's coverage says was seen. Its total would then pass
/// for the whole.
bool is_partial(const Spans& spans, const Growth& growth, Period period, const NodeUse& use) {
  return growth.seconds < least_measured_share * to_seconds(period.until - period.since) &&
         coverage_of(spans, period) < least_measured_share * use.coverage;
}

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

/// A GPU's counters begin anew when it is no longer shared, or when the job first opens it. But the
/// job may have held it all the time that it was on the node.
bool misses_much_of_hold(const Spans& spans, const Growth& busy, const Spans& cgroups,
                         Period period, const NodeUse& use) {
  const double on_node = cgroups.empty() ? to_seconds(period.until - period.since)
                                         : own_growth(cgroups, Total::cpu_time).seconds;
  // At each end of a stay, up to an interval goes unseen.
  const double ends = 2 * static_cast<double>(std::max<size_t>(cgroups.size(), 1));
  return busy.seconds + ends * to_seconds(usual_wait(*spans.front())) <
         least_measured_share * on_node * use.coverage / 100;
}

void add_gpus(const Sources& sources, Period period, NodeUse& use) {
  const bool are_held = !sources.held_gpus.empty();
  // A daemon that gives start times also says which GPUs a job holds. If it names none, the job has
  // none, even if it holds all of the node's CPUs.
  const bool would_say = !sources.cgroups.empty() && sources.cgroups.front()->start;
  if (!are_held && (!use.is_whole || would_say)) return;
  bool lacks_time = false;
  for (const auto& [part, spans] : are_held ? sources.held_gpus : sources.node_gpus) {
    const auto growth_of = [&, &its = spans](Total total) {
      return are_held ? own_growth(its, total) : node_growth(its, total, total == Total::energy);
    };
    const Growth busy = growth_of(Total::gpu_time);
    const std::string& device = spans.back()->facts[Fact::device];
    GpuUse& gpu = use.gpus.emplace_back(
        GpuUse{device.empty() ? part : device, percent(busy.amount, busy.seconds),
               peak_of(spans, Peak::memory), peak_of(spans, Peak::memory_limit),
               growth_of(Total::energy).amount});
    add_to(use.totals[Total::gpu_time], busy.amount);
    const auto is_part_of_run = [&, &its = spans](const Growth& growth) {
      return is_partial(its, growth, period, use) ||
             (are_held && misses_much_of_hold(its, growth, sources.cgroups, period, use));
    };
    if (is_part_of_run(busy)) {
      lacks_time = true;
      gpu.busy.reset();
    }
    if (is_part_of_run(growth_of(Total::energy))) gpu.energy.reset();
  }
  if (lacks_time) use.totals[Total::gpu_time].reset();
  std::ranges::sort(use.gpus, {}, &GpuUse::name);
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
  for (const GpuUse& gpu : use.gpus) {
    if (!gpu.energy && !has_energy_of_apus) energy.reset();
    if (energy) add_to(energy, gpu.energy);
  }
  return use;
}

}  // namespace tessera::analysis
