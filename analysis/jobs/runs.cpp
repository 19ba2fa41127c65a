#include "analysis/jobs/runs.hpp"

#include <map>
#include <span>

namespace tessera::analysis {
namespace {

/// An id that has left all nodes and returns after this is another job, unless start times tell.
/// Slurm waits longer than this before it runs a requeued job.
constexpr Nanos shortest_requeue = 1min;
/// The scheduler's clock and the nodes' may differ by this much.
constexpr Nanos record_tolerance = 1min;
/// A file server may first show a job this long after its end.
constexpr Nanos longest_io_delay = 10min;

/// Leaves the same spans however the samples were divided among them.
std::vector<JobSpan> coalesced(std::vector<JobSpan> spans) {
  const auto key = [](const JobSpan& span) {
    return std::tuple(std::string_view(span.node), span.track, span.first_seq, -span.version());
  };
  std::ranges::sort(spans, {}, key);
  std::vector<JobSpan> merged;
  for (JobSpan& span : spans) {
    JobSpan* before = !merged.empty() && merged.back().node == span.node ? &merged.back() : nullptr;
    // Each node_gpu span counts from its own zero, and each record stands for itself.
    const bool can_merge = span.source != span_source::node_gpu &&
                           span.source != span_source::record && span.source != span_source::notice;
    if (before != nullptr && can_merge && is_continued_by(*before, span)) {
      extend(*before, span);
    } else if (before == nullptr || before->track != span.track ||
               before->last_seq < span.last_seq) {
      merged.push_back(std::move(span));
    }
  }
  return merged;
}

template <class Value>
bool differ(const std::optional<Value>& one, const std::optional<Value>& other) {
  return one && other && one != other;
}

/// Follows a run through the spans that show where it was, in the order of their beginnings.
class RunFinder {
 public:
  /// `starts` are those in the scheduler's records.
  bool begins_another(const JobSpan& span, const std::vector<Nanos>& starts) const {
    if (differ(uid_, span.peaks[Peak::uid])) return true;
    const auto lies_between = [&](Nanos start) {
      return start > period_.until && start < begin_of(span) + record_tolerance;
    };
    // The count of restarts is from the job's environment, and so cannot part a run's nodes.
    if (std::ranges::any_of(starts, lies_between) ||
        (begin_of(span) >= period_.until && differ(restarts_, span.peaks[Peak::restarts])))
      return true;
    const auto found = last_on_.find(span.node);
    const JobSpan* before = found != last_on_.end() ? found->second : nullptr;
    // The sampler keeps one start time for as long as it is the same run.
    if (before != nullptr && before->end && span.start && span.start >= before->end) return true;

    const Nanos pause = begin_of(span) - period_.until;
    if (span.start || pause <= shortest_requeue) return pause > longest_pause;
    const auto is_left = [](const auto& entry) { return is_over(*entry.second); };
    // A notice without a start is of a step or of the end, which may come long after the start.
    if (span.source == span_source::notice)
      return pause > 1h && std::ranges::all_of(last_on_, is_left);
    if (std::ranges::all_of(last_on_, is_left)) return true;
    // Over a time without samples, only the job's own counter shows whether it went on.
    const Number used = span.first_totals[Total::cpu_time];
    if (used && before != nullptr && before->last_totals[Total::cpu_time])
      return used < before->last_totals[Total::cpu_time];
    return pause > longest_pause;
  }

  void add(const JobSpan& span) {
    period_ = period_.joined({begin_of(span), finish_of(span)});
    uid_ = std::max(uid_, span.peaks[Peak::uid]);
    restarts_ = std::max(restarts_, span.peaks[Peak::restarts]);
    const JobSpan*& last = last_on_[span.node];
    if (last == nullptr || last->last <= span.last) last = &span;
  }

  Period period() const { return period_; }

 private:
  Period period_ = no_period;
  Number uid_;
  Number restarts_;
  std::map<std::string_view, const JobSpan*> last_on_;  ///< By node.
};

/// It is negative for periods that lie apart.
Nanos overlap(Period one, Period other) {
  const Period both = one.within(other);
  return both.until - both.since;
}

/// The job's cgroups, and its stamps and notices on the nodes that had no cgroup of it at the time.
std::vector<const JobSpan*> find_anchors(const std::vector<JobSpan>& spans) {
  std::multimap<std::string_view, const JobSpan*> cgroups;
  std::vector<const JobSpan*> anchors;
  for (const JobSpan& span : spans) {
    if (span.source != span_source::cgroup) continue;
    cgroups.emplace(span.node, &span);
    anchors.push_back(&span);
  }
  for (const JobSpan& span : spans) {
    if (!shows_presence(span) || span.source == span_source::cgroup) continue;
    const auto [first, end] = cgroups.equal_range(span.node);
    const bool has_cgroup = std::any_of(first, end, [&](const auto& entry) {
      const JobSpan& cgroup = *entry.second;
      return overlap({begin_of(cgroup), cgroup.last}, {span.first, span.last}) >
             -shortest_requeue - 2 * cgroup.interval;
    });
    if (!has_cgroup) anchors.push_back(&span);
  }
  std::ranges::stable_sort(
      anchors, {}, [](const JobSpan* span) { return std::pair(begin_of(*span), span->first); });
  return anchors;
}

/// The latest record of each run, by its start.
std::map<Nanos, JobSpan> latest_records(const std::vector<JobSpan>& spans) {
  const auto rank = [](const JobSpan& span) {
    return std::tuple(span.end.has_value(), span.last, span.last_seq);
  };
  std::map<Nanos, JobSpan> latest;
  for (const JobSpan& span : spans) {
    if (span.source != span_source::record || !span.start) continue;
    JobSpan& kept = latest.try_emplace(*span.start, span).first->second;
    if (rank(kept) < rank(span)) kept = span;
  }
  // At a resize, Slurm ends the job's record and begins another.
  for (auto entry = latest.begin(); entry != latest.end();) {
    JobSpan& record = entry->second;
    const auto next = std::next(entry);
    if (record.facts[Fact::state] != "RESIZING" || next == latest.end() ||
        next->first > record.end.value_or(next->first) + record_tolerance) {
      entry = next;
      continue;
    }
    const Number node_count =
        std::max(record.peaks[Peak::node_count], next->second.peaks[Peak::node_count]);
    record = std::move(latest.extract(next).mapped());
    record.start = entry->first;
    record.peaks[Peak::node_count] = node_count;
  }
  return latest;
}

void attach_records(const std::map<Nanos, JobSpan>& latest, std::vector<JobRun>& runs) {
  for (JobRun& run : runs) {
    Nanos best = -record_tolerance;
    for (auto entry = latest.begin(); entry != latest.end(); ++entry) {
      const JobSpan& record = entry->second;
      const auto next = std::next(entry);
      const Nanos until =
          record.end.value_or(next != latest.end() ? next->first : run.period.until);
      const Nanos shared = overlap({entry->first, std::max(until, entry->first)}, run.period);
      if (shared < best) continue;
      best = shared;
      run.record = record;
    }
  }
  // A run that ended with no daemon watching is known only from its record.
  const size_t seen = runs.size();
  for (const auto& [start, record] : latest) {
    const Period period{start, std::max(record.end.value_or(start), start)};
    const auto is_seen = [&](const JobRun& run) {
      return overlap(period, run.period) >= -record_tolerance;
    };
    if (record.end && std::ranges::none_of(std::span(runs).first(seen), is_seen))
      runs.push_back({period, {}, record});
  }
}

/// A server keeps a job's row over a requeue, and may get the same id from another cluster.
bool is_io_of_one_run(const JobSpan& span, std::vector<JobRun>& runs) {
  const auto shared = [&](const JobRun& run) {
    return overlap(run.period, {begin_of(span), span.last});
  };
  const auto is_during = [&](const JobRun& run) { return shared(run) > 0ns; };
  if (std::ranges::count_if(runs, is_during) < 2)
    return std::ranges::any_of(runs,
                               [&](const JobRun& run) { return shared(run) > -longest_io_delay; });
  for (JobRun& run : runs) run.shares_io = run.shares_io || is_during(run);
  return false;
}

}  // namespace

std::vector<JobRun> split_into_runs(std::vector<JobSpan> spans) {
  spans = coalesced(std::move(spans));
  std::vector<JobRun> runs;
  std::map<const JobSpan*, size_t> run_of_anchor;
  const std::map<Nanos, JobSpan> records = latest_records(spans);
  std::vector<Nanos> starts;
  starts.reserve(records.size());
  for (const auto& [start, record] : records) starts.push_back(start);
  RunFinder finder;
  for (const JobSpan* anchor : find_anchors(spans)) {
    if (runs.empty() || finder.begins_another(*anchor, starts)) {
      runs.emplace_back();
      finder = {};
    }
    finder.add(*anchor);
    runs.back().period = finder.period();
    run_of_anchor[anchor] = runs.size() - 1;
  }
  attach_records(records, runs);
  if (runs.empty()) return runs;

  for (JobSpan& span : spans) {
    if (span.source == span_source::record) continue;
    if (span.source == span_source::io && !is_io_of_one_run(span, runs)) continue;
    const auto anchor = run_of_anchor.find(&span);
    // A stamp or a notice that is no anchor says nothing that the cgroup does not.
    if (anchor == run_of_anchor.end() && shows_presence(span)) continue;
    JobRun& run = anchor != run_of_anchor.end()
                      ? runs[anchor->second]
                      : *std::ranges::max_element(runs, {}, [&](const JobRun& one) {
                          return overlap(one.period, {begin_of(span), span.last});
                        });
    run.spans.push_back(std::move(span));
  }
  for (JobRun& run : runs) {
    std::ranges::stable_sort(run.spans, {}, [](const JobSpan& span) {
      return std::pair(std::string_view(span.node), span.first);
    });
  }
  std::ranges::stable_sort(runs, {}, [](const JobRun& run) { return run.period.since; });
  return runs;
}

}  // namespace tessera::analysis
