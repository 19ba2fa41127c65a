#include "analysis/jobs/gpu_use.hpp"

#include "analysis/jobs/runs.hpp"

namespace tessera::analysis {
namespace {

/// When a job was on a node, without the pauses between its steps.
struct Stay {
  Stay(const Spans& cgroups, Period period) : whole(period) {
    if (cgroups.empty()) return;
    whole = {begin_of(*cgroups.front()), finish_of(*cgroups.back())};
    length = 0ns;
    count = cgroups.size();
    const JobSpan* before = nullptr;
    for (const JobSpan* span : cgroups) {
      const Nanos from = before == nullptr  ? whole.since
                         : is_over(*before) ? span->first
                                            : before->last;
      length += std::max(finish_of(*span) - from, 0ns);
      before = span;
    }
  }

  Period whole;
  Nanos length = whole.until - whole.since;
  size_t count = 1;  ///< Of its parts, at most.
};

/// A GPU's counters begin anew when it is no longer shared, or when the job first opens it. But the
/// job may have held it for all of its stay.
bool misses_much_of(const Stay& stay, const Spans& gpu, const Growth& growth, const NodeUse& use) {
  // At each end of a part, up to an interval goes unseen.
  const double unseen = 2 * static_cast<double>(stay.count) * to_seconds(usual_wait(*gpu.front()));
  return growth.seconds + unseen <
         least_measured_share * to_seconds(stay.length) * use.coverage / 100;
}

/// Whether the GPU's sampler ran for all of the stay, and found no use by the job outside the
/// spans.
bool was_unused_otherwise(const Stay& stay, const Spans& gpu) {
  const JobSpan& first = *gpu.front();
  // Its seq tells how long it had run.
  if (static_cast<double>(first.first_seq) * to_seconds(interval_of(first)) <
      to_seconds(first.first - stay.whole.since))
    return false;
  for (size_t index = 0; index < gpu.size(); ++index) {
    const JobSpan& span = *gpu[index];
    const bool goes_on = index + 1 < gpu.size()
                             ? gpu[index + 1]->start == span.start
                             : span.last + 2 * usual_wait(span) >= stay.whole.until;
    if (span.track != first.track || !span.last_totals[Total::gpu_time] ||
        !(goes_on || is_over(span)))
      return false;
  }
  return true;
}

}  // namespace

void add_gpus(const Sources& sources, Period period, NodeUse& use) {
  const bool are_held = !sources.held_gpus.empty();
  // A daemon that gives start times also says which GPUs a job holds. If it names none, the job has
  // none, even if it holds all of the node's CPUs.
  const bool would_say = !sources.cgroups.empty() && sources.cgroups.front()->start;
  if (!are_held && (!use.is_whole || would_say)) return;
  const Stay stay(sources.cgroups, period);
  bool lacks_time = false;
  for (const auto& [part, spans] : are_held ? sources.held_gpus : sources.node_gpus) {
    const auto growth_of = [&, &its = spans](Total total) {
      return are_held ? own_growth(its, total) : node_growth(its, total, total == Total::energy);
    };
    const auto falls_short = [&, &its = spans](const Growth& growth) {
      return is_partial(its, growth, period, use) ||
             (are_held && misses_much_of(stay, its, growth, use));
    };
    Growth busy = growth_of(Total::gpu_time);
    if (are_held && falls_short(busy) && was_unused_otherwise(stay, spans))
      busy.seconds = std::max(busy.seconds, to_seconds(stay.length));
    if (falls_short(busy)) {
      lacks_time = true;
      busy = {};
    }
    const Growth energy = growth_of(Total::energy);
    const std::string& device = spans.back()->facts[Fact::device];
    use.gpus.push_back({device.empty() ? part : device, percent(busy.amount, busy.seconds),
                        peak_of(spans, Peak::memory), peak_of(spans, Peak::memory_limit),
                        falls_short(energy) ? std::nullopt : energy.amount});
    add_to(use.totals[Total::gpu_time], busy.amount);
  }
  if (lacks_time) use.totals[Total::gpu_time].reset();
  std::ranges::sort(use.gpus, {}, &GpuUse::name);
}

Number energy_of_gpus(const Sources& sources, const NodeUse& use, bool has_apus,
                      double enough_seconds) {
  Number sum = 0;
  for (const GpuUse& gpu : use.gpus) add_to(sum, gpu.energy);
  if (has_apus ||
      std::ranges::all_of(use.gpus, [](const GpuUse& gpu) { return gpu.energy.has_value(); }))
    return sum;
  if (!use.is_whole) return std::nullopt;
  // The node's own counters then tell. The first die of an MI250 counts for both.
  sum.reset();
  for (const auto& [part, spans] : sources.node_gpus) {
    const Growth growth = node_growth(spans, Total::energy, true);
    if (growth.amount && growth.seconds < enough_seconds) return std::nullopt;
    add_to(sum, growth.amount);
  }
  return sum;
}

}  // namespace tessera::analysis
