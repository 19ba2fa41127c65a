#pragma once

#include "analysis/jobs/span.hpp"

namespace tessera::analysis {

/// An allocation may lie unused, or its nodes unheard, for this long.
constexpr Nanos longest_pause = 24h;
/// A job that is known only from the scheduler's notices counts as running for this long after the
/// last one, since no other may come until it ends.
constexpr Nanos longest_without_notice = 48h;

/// The spans of one run of a job, by node and then in the order of time. None overlaps another of
/// its track. There may be none if the run has a record.
struct JobRun {
  Period period;
  std::vector<JobSpan> spans;
  std::optional<JobSpan> record;  ///< The scheduler's latest.
  bool shares_io = false;         ///< A file server has counted it together with another run.
};

/// Tells apart the runs that had one id, oldest first.
std::vector<JobRun> split_into_runs(std::vector<JobSpan> spans);

/// When the job came to the span's node, and when it left or was last seen there.
inline Nanos begin_of(const JobSpan& span) {
  return std::min(span.start.value_or(span.first), span.first);
}
inline Nanos finish_of(const JobSpan& span) {
  return std::clamp(span.end.value_or(span.last), begin_of(span), span.last);
}
inline bool shows_presence(const JobSpan& span) {
  return span.source == span_source::cgroup || span.source == span_source::stamp ||
         span.source == span_source::notice;
}
inline bool is_over(const JobSpan& span) {
  return span.end || span.has_ended;
}

}  // namespace tessera::analysis
