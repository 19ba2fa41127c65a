#include "analysis/access/own_runs.hpp"

#include <tessera/events.hpp>

#include "analysis/events.hpp"
#include "analysis/jobs/readings.hpp"
#include "analysis/jobs/runs.hpp"
#include "analysis/jobs/search.hpp"
#include "analysis/rollup.hpp"
#include "core/config/host_names.hpp"

namespace tessera::analysis {
namespace {

/// How far a job's rollup may reach outside its run and still be shown. A node's samples keep the
/// job's id until the `jobs` sampler has seen it end, and a rollup cannot be split.
constexpr Nanos stamp_delay = 2min;

/// Whether a schema's samples may tell of a job from a machine on which it does not run.
bool comes_from_elsewhere(const std::string& schema) {
  return schema == job_io_schema || schema == events_schema_name;
}

}  // namespace

bool OwnRuns::is_own(const std::string& user, Number uid) const {
  const bool goes_by_uid =
      viewer_.kind == Viewer::Kind::numbered_user ? uid.has_value() : user.empty();
  return goes_by_uid ? uid && viewer_.uid && *uid == *viewer_.uid
                     : !user.empty() && user == viewer_.name;
}

TakeSpans OwnRuns::only_own(const TakeSpans& take) const {
  return [this, &take](std::vector<JobSpan>& spans) {
    const auto may_be_own = [&](const JobSpan& span) {
      return span.facts[Fact::user] == viewer_.name || span.peaks[Peak::uid] == viewer_.uid;
    };
    if (std::ranges::none_of(spans, may_be_own)) return;
    // summarise() and split_into_runs() give the runs in the same order.
    const std::vector<Job> jobs = summarise(spans, wall_now());
    std::vector<JobRun> runs = split_into_runs(std::move(spans));
    std::vector<JobSpan> own;
    for (size_t i = 0; i < runs.size(); ++i) {
      if (!is_own(jobs.at(i).facts[Fact::user], jobs.at(i).uid)) continue;
      std::ranges::move(runs[i].spans, std::back_inserter(own));
      if (auto& record = runs[i].record) own.push_back(std::move(*record));
    }
    if (!own.empty()) take(own);
  };
}

void OwnRuns::find_in(Period period, const TakeSpans& take) {
  if (JobIndex* index = store_.job_index()) index->find_in(period, only_own(take));
}

void OwnRuns::find_id(const std::string& id, const TakeSpans& take) {
  if (JobIndex* index = store_.job_index()) index->find_id(id, only_own(take));
}

bool OwnRuns::open_job(const std::string& id) {
  runs_.clear();
  for (const Job& job : look_up_job(*this, id, {}).jobs) {
    Run& run = runs_.emplace_back(Run{job.id, {job.start, job.end + 1ns}});
    for (const NodeUse& node : job.nodes) run.nodes.insert(node.name);
    run.hosts = host_list_of({run.nodes.begin(), run.nodes.end()});
  }
  return !runs_.empty();
}

/// Users see neither health sets, which list other nodes, nor the scheduler's samples, which may be
/// about other jobs than the one whose id they carry.
bool OwnRuns::shows(const std::string& schema) const {
  const JobRole role(schema);
  return !schema.starts_with("tessera_") && !role.is_from_scheduler() &&
         role.kind != JobRole::Kind::jobinfo;
}

std::vector<SchemaSummary> OwnRuns::schemas() {
  std::vector<SchemaSummary> all = store_.schemas();
  std::erase_if(all, [&](const SchemaSummary& schema) { return !shows(schema.name); });
  return all;
}

void OwnRuns::read(const Selection& selection, const Visitor& visitor) {
  Period all = no_period;
  for (const Run& run : runs_) all = all.joined(run.period);
  Selection part = selection;
  part.period = part.period.within(all);
  if (!shows(part.schema) || part.period.is_empty()) return;
  const bool is_from_elsewhere = comes_from_elsewhere(part.schema);
  const auto is_shown = [&](std::string_view node, Nanos time) {
    return std::ranges::any_of(runs_, [&](const Run& run) {
      return run.period.contains(time) && (is_from_elsewhere || run.nodes.contains(node));
    });
  };
  const auto wants = [&](const SampleHead& head) {
    return is_shown(head.producer, head.time) && (!visitor.wants || visitor.wants(head));
  };
  const bool is_of_events = part.schema == events_schema_name;
  if (is_of_events) add_metrics_of_subject(part);
  const auto take = [&](Sample& sample) {
    const auto is_subject = [&](const Run& run) {
      return run.period.contains(sample.time) && run.hosts && is_about(sample, *run.hosts);
    };
    const bool is_own = is_of_events ? std::ranges::any_of(runs_, is_subject)
                                     : is_shown(sample.set->producer.name, sample.time);
    return !is_own || visitor.take(sample);
  };
  store_.read(part, {take, wants, visitor.progress});
}

bool OwnRuns::read_steps(const Selection& selection, const Steps& steps, const Visitor& visitor) {
  const auto overlaps = [&](const Run& run) {
    return !run.period.within(selection.period).is_empty();
  };
  if (!shows(selection.schema) || selection.schema == events_schema_name ||
      std::ranges::count_if(runs_, overlaps) != 1)
    return false;
  const Run& run = *std::ranges::find_if(runs_, overlaps);
  Selection part = selection;
  part.period = part.period.within(run.period);
  const bool is_from_elsewhere = comes_from_elsewhere(part.schema);
  const auto take = [&](Sample& sample) {
    return (!is_from_elsewhere && !run.nodes.contains(sample.set->producer.name)) ||
           visitor.take(sample);
  };
  return store_.read_steps(part, steps, {.take = take, .progress = visitor.progress});
}

bool OwnRuns::read_figure_rollups(const Selection& selection, Nanos step,
                                  const std::function<void(const Rollup&)>& take) {
  return store_.read_figure_rollups(selection, step, [&](const Rollup& rollup) {
    const auto holds = [&](const Run& run) {
      return rollup.job_id == run.id && run.nodes.contains(rollup.set->producer.name) &&
             rollup.first_time >= run.period.since - stamp_delay &&
             rollup.last_time < run.period.until + stamp_delay;
    };
    if (std::ranges::any_of(runs_, holds)) take(rollup);
  });
}

}  // namespace tessera::analysis
