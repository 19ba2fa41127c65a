#include "analysis/jobs/search.hpp"

#include <charconv>

#include "analysis/jobs/index.hpp"
#include "analysis/jobs/indexer.hpp"
#include "analysis/jobs/runs.hpp"
#include "core/base/format.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace tessera::analysis {
namespace {

/// A job that the index first has this soon after its own beginning may be older than it.
constexpr Nanos index_margin = 1h;

using SpansById = std::map<std::string, std::vector<JobSpan>, std::less<>>;

bool may_predate(const std::vector<JobSpan>& spans, Nanos indexed_since) {
  return indexed_since != Nanos::min() && std::ranges::any_of(spans, [&](const JobSpan& span) {
           return span.first - index_margin < indexed_since;
         });
}

/// "6" for both "6" and "6_1".
std::string array_of(const std::string& id) {
  const size_t mark = id.rfind('_');
  return mark != std::string::npos && to_number(id.substr(mark + 1)) ? id.substr(0, mark) : id;
}

void find_by_id(JobIndex& index, const std::string& id, const TakeSpans& take) {
  index.find_id(array_of(id), take);
  // An id from a jobinfo file may look like a task's.
  if (array_of(id) == id) return;
  index.find_id(id, [&](std::vector<JobSpan>& spans) {
    if (spans.front().job_id == id) take(spans);
  });
}

/// A job can claim to be of any array, so the array's own job says whose it is.
void keep_only_id(std::vector<Job>& jobs, const std::string& id) {
  std::vector<Number> owners;
  for (const Job& job : jobs) {
    if (job.id == array_of(id)) owners.push_back(job.uid);
  }
  std::erase_if(jobs, [&](const Job& job) {
    if (job.id == id) return false;
    const bool is_of_owner = owners.empty() || std::ranges::any_of(owners, [&](Number owner) {
                               return !owner || !job.uid || owner == job.uid;
                             });
    return !is_of_owner || (job.facts[Fact::array_job_id] != id && job.array_id() != id);
  });
}

bool ran_in(const Job& job, Period period) {
  return job.start < period.until && (job.end >= period.since || job.is_running);
}

/// A period in which each job that ran in `period` has a span.
Period where_to_look(Reader& store, Period period, Nanos now) {
  const Nanos since = std::max(period.since, 0ns);
  // A running job may have had its last sample just before the period.
  Period wider{since - index_margin,
               std::min(period.until, Nanos::max() - index_margin) + index_margin};
  // A job may have paused for all of it, and gone on afterwards.
  if (period.until < now - index_margin)
    wider.since = std::min(wider.since, std::max(period.until, 0ns) - longest_pause);
  if (std::ranges::count(store.schemas(), job_notices_schema, &SchemaSummary::name) > 0)
    wider.since = std::min(wider.since, since - longest_without_notice);
  return wider;
}

bool matches(const Job& job, const JobQuery& query) {
  const auto passes = [](const std::vector<std::string>& patterns, const std::string& text) {
    return patterns.empty() || matches_any(patterns, text);
  };
  const auto is_on_node = [&](const NodeUse& node) { return query.nodes->contains(node.name); };
  const auto is_wanted = [&](const Finding& finding) {
    return passes(query.findings, finding.name);
  };
  const auto has_text = [&](const std::string& text) {
    return lowercase(text).find(query.search) != std::string::npos;
  };
  return ran_in(job, query.period) &&
         (has_text(job.id) || has_text(job.array_id()) || has_text(job.facts[Fact::name]) ||
          has_text(job.owner()) || has_text(job.facts[Fact::account])) &&
         (!query.nodes || std::ranges::any_of(job.nodes, is_on_node)) &&
         (passes(query.users, job.facts[Fact::user]) ||
          (job.uid && passes(query.users, fmt::format("{:.0f}", *job.uid)))) &&
         passes(query.accounts, job.facts[Fact::account]) &&
         passes(query.partitions, job.facts[Fact::partition]) &&
         passes(query.states, lowercase(state_of(job))) &&
         (query.findings.empty() || std::ranges::any_of(job.findings, is_wanted));
}

/// Makes the spans of the samples before `until`. `wants_id` spares reading other jobs' values.
void read_unindexed(Reader& store, Nanos until,
                    const std::function<bool(std::string_view)>& wants_id,
                    const std::function<void(const JobSpan&)>& take) {
  for (const SchemaSummary& schema : store.schemas()) {
    if (!schema.first || *schema.first >= until) continue;
    const JobRole role(schema.name);
    JobIndexer indexer;
    const auto wants = [&](const SampleHead& head) {
      const bool is_wanted = !head.job_id.empty() && wants_id(head.job_id);
      if (role.needs_values(is_wanted)) return true;
      uint64_t epoch = 0;
      std::from_chars(head.epoch.begin(), head.epoch.end(), epoch, 16);
      indexer.add(role, Stamp{head.producer, head.set, epoch, head.seq, head.time, 0ns,
                              is_wanted ? head.job_id : ""});
      return false;
    };
    const auto add = [&](const Sample& sample) {
      indexer.add(role, sample);
      return true;
    };
    Selection selection{.schema = schema.name, .period = {.until = until}};
    if (!role.needs_values(true)) selection.metrics = no_metrics();
    store.read(selection, {add, wants});
    indexer.take_changed(take);
  }
}

}  // namespace

std::string state_of(const Job& job) {
  const std::string& state = job.facts[Fact::state];
  // The scheduler's last word may be older than the job's end.
  if (state.empty() || state == "RUNNING") return job.is_running ? "RUNNING" : "";
  return state;
}

void find_jobs(Reader& store, const JobQuery& query, const std::function<void(Job&)>& take,
               const std::function<void(const std::string&)>& note) {
  const Nanos now = wall_now();
  std::vector<Job> of_id;
  const auto offer = [&](Job& job) {
    judge(job, query.thresholds);
    if (matches(job, query)) take(job);
  };
  const auto offer_spans = [&](std::vector<JobSpan>& spans) {
    for (Job& job : summarise(std::move(spans), now))
      query.id ? of_id.push_back(std::move(job)) : offer(job);
  };

  JobIndex* index = store.job_index();
  const Nanos indexed_since = index != nullptr ? index->indexed_since() : Nanos::max();
  const bool looks_before_index =
      indexed_since != Nanos::min() && query.period.since < indexed_since;
  SpansById unfinished;
  const auto take_indexed = [&](std::vector<JobSpan>& spans) {
    if (!may_predate(spans, indexed_since)) return offer_spans(spans);
    const std::string id = spans.front().job_id;
    unfinished[id] = std::move(spans);
  };
  if (index != nullptr) {
    query.id ? find_by_id(*index, *query.id, take_indexed)
             : index->find_in(where_to_look(store, query.period, now), take_indexed);
  }

  if (!unfinished.empty() || (looks_before_index && of_id.empty())) {
    const auto wants_id = [&](std::string_view id) {
      return unfinished.contains(id) || (query.id ? id == *query.id : looks_before_index);
    };
    bool has_found_any = false;
    read_unindexed(store, indexed_since, wants_id, [&](const JobSpan& span) {
      if (!wants_id(span.job_id) &&
          !(query.id && span.facts[Fact::array_job_id] == array_of(*query.id))) {
        return;
      }
      has_found_any = true;
      unfinished[span.job_id].push_back(span);
    });
    if (has_found_any) {
      note(fmt::format("{} not in a job index, so they were read; 'tessera copy' gives them one",
                       index == nullptr
                           ? "this store's samples are"
                           : "the samples before " + format_time(indexed_since) + " are"));
    }
    for (auto& [id, spans] : unfinished) offer_spans(spans);
  }
  if (query.id) keep_only_id(of_id, *query.id);
  for (Job& job : of_id) offer(job);
}

IndexedJobs look_up_job(Reader& store, const std::string& id, Period period) {
  JobIndex* index = store.job_index();
  if (index == nullptr) return {};
  const Nanos indexed_since = index->indexed_since();
  IndexedJobs found{.is_complete = true};
  find_by_id(*index, id, [&](std::vector<JobSpan>& spans) {
    if (may_predate(spans, indexed_since)) found.is_complete = false;
    for (Job& job : summarise(std::move(spans), wall_now())) found.jobs.push_back(std::move(job));
  });
  keep_only_id(found.jobs, id);
  if (found.jobs.empty() && period.since < indexed_since) found.is_complete = false;
  return found;
}

}  // namespace tessera::analysis
