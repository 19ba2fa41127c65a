#include "analysis/jobs/span.hpp"

namespace tessera::analysis {
namespace {

/// A wait up to this long is no gap, whatever the set declares: it may be pulled less often.
constexpr Nanos usual_longest_wait = 2min;

bool has_fallen(const Totals& before, const Totals& after) {
  for (size_t i = 0; i < before.size(); ++i) {
    if (after.at(i) && after.at(i) < before.at(i)) return true;
  }
  return false;
}

}  // namespace

Nanos interval_of(const JobSpan& span) {
  if (span.interval > 0ns || span.source == span_source::stamp) return span.interval;
  return span.last_seq > span.first_seq
             ? (span.last - span.first) / (span.last_seq - span.first_seq)
             : 0ns;
}

bool is_continued_by(const JobSpan& span, const JobSpan& later) {
  if (span.track != later.track || span.start != later.start) return false;
  if (later.first_seq <= span.last_seq) return true;
  if (span.has_ended) return false;
  const Nanos interval = std::max(span.interval, later.interval);
  const bool is_soon = later.first - span.last <= std::max(2 * interval + 1s, usual_longest_wait);
  // Stamps come from all of a node's sets, so their times serve as their seqs.
  if (span.source == span_source::stamp) return is_soon;
  // The sampler withdraws an energy that leaves out much of the job's work.
  if (span.source == span_source::cgroup && span.last_totals[Total::energy] &&
      later.first_totals[Total::cpu_time] && !later.first_totals[Total::energy])
    return false;
  // Seq goes on over a pause.
  return later.first_seq == span.last_seq + 1 && later.first >= span.last &&
         (interval == 0ns || is_soon) && !has_fallen(span.last_totals, later.first_totals);
}

void extend(JobSpan& span, const JobSpan& later) {
  const bool goes_further = later.last_seq > span.last_seq;
  span.has_ended = goes_further
                       ? later.has_ended
                       : span.has_ended || (later.last_seq == span.last_seq && later.has_ended);
  if (goes_further) {
    span.last = later.last;
    span.last_seq = later.last_seq;
    span.end = later.end;
  }
  span.interval = std::max(span.interval, later.interval);
  // An absent number is less than any other.
  for (size_t i = 0; i < total_names.size(); ++i) {
    if (!span.first_totals.at(i)) span.first_totals.at(i) = later.first_totals.at(i);
    span.last_totals.at(i) = std::max(span.last_totals.at(i), later.last_totals.at(i));
  }
  for (size_t i = 0; i < peak_names.size(); ++i)
    span.peaks.at(i) = std::max(span.peaks.at(i), later.peaks.at(i));
  for (size_t i = 0; i < fact_names.size(); ++i) {
    if (!later.facts.at(i).empty() && (goes_further || span.facts.at(i).empty()))
      span.facts.at(i) = later.facts.at(i);
  }
}

}  // namespace tessera::analysis
