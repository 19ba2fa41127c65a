#include "analysis/jobs/node_spans.hpp"

#include "analysis/jobs/node_use.hpp"
#include "analysis/jobs/runs.hpp"

namespace tessera::analysis {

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

Sources::Sources(std::span<const JobSpan> spans) {
  for (const JobSpan& span : spans) {
    if (span.source == span_source::cgroup) cgroups.push_back(&span);
    if (span.source == span_source::stamp) stamps.push_back(&span);
    if (span.source == span_source::gpu) held_gpus[span.part].push_back(&span);
    if (span.source == span_source::node)
      (span.part == apu_energy_part ? apus : node[span.part]).push_back(&span);
    if (span.source == span_source::node_gpu) node_gpus[span.part].push_back(&span);
  }
}

Growth Sources::growth_of_node(Total total) const {
  Growth sum;
  for (const auto& [part, spans] : node) {
    const Growth growth = node_growth(spans, total, true);
    add_to(sum.amount, growth.amount);
    sum.seconds = std::max(sum.seconds, growth.seconds);
  }
  return sum;
}

Number Sources::peak_of_node(Peak peak) const {
  Number most;
  for (const auto& [part, spans] : node) most = std::max(most, peak_of(spans, peak));
  return most;
}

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

bool is_partial(const Spans& spans, const Growth& growth, Period period, const NodeUse& use) {
  return growth.seconds < least_measured_share * to_seconds(period.until - period.since) &&
         coverage_of(spans, period) < least_measured_share * use.coverage;
}

}  // namespace tessera::analysis
