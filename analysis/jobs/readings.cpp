#include "analysis/jobs/readings.hpp"

#include <cmath>

#include <tessera/events.hpp>

#include "analysis/jobs/node_use.hpp"
#include "core/base/format.hpp"
#include "core/base/text.hpp"

namespace tessera::analysis {
namespace {

using enum JobRole::Kind;

/// The figures whose sources are counters, and which give a total when applied to those.
constexpr std::pair<std::string_view, Total> counted_figures[] = {{"disk", Total::disk},
                                                                  {"fabric", Total::fabric},
                                                                  {"filesystem", Total::filesystem},
                                                                  {"network", Total::network}};

Number scaled(Number value, double factor) {
  return value ? Number(*value * factor) : std::nullopt;
}

/// Nothing unless the first is there.
Number plus(Number value, Number more) {
  return value ? Number(*value + more.value_or(0)) : std::nullopt;
}

std::optional<Nanos> from_microseconds(Number time) {
  if (!time || *time <= 0 || *time > 4e15) return std::nullopt;
  return std::chrono::microseconds(static_cast<int64_t>(*time));
}

/// `counters` tells apart the counters of one set that cannot be compared.
JobSpan span_of(const Sample& sample, std::string_view job_id, const char* source,
                std::string part = "", std::string_view counters = "") {
  const SetInfo& set = *sample.set;
  const uint64_t track =
      stable_hash(fmt::format("{}/{}/{}/{}", source, set.name, part, counters)) + set.epoch;
  const auto seq = static_cast<int64_t>(sample.seq);
  return {.job_id = std::string(job_id),
          .node = set.producer.name,
          .track = static_cast<int64_t>(track),
          .first_seq = seq,
          .source = source,
          .part = std::move(part),
          .first = sample.time,
          .last = sample.time,
          .last_seq = seq,
          .interval = set.interval};
}

void read_common(const Sample& sample, Row row, JobSpan& span) {
  for (size_t i = 0; i < fact_names.size(); ++i)
    span.facts.at(i) = text_of(sample, row, fact_names[i]);
  for (const Peak peak : {Peak::cpu_count, Peak::allocated_cpus, Peak::uid, Peak::restarts,
                          Peak::node_count, Peak::time_limit, Peak::memory_limit}) {
    span.peaks[peak] = number_of(sample, row, peak_names[static_cast<size_t>(peak)]);
  }
  span.start = from_microseconds(number_of(sample, row, "start_time"));
  span.end = from_microseconds(number_of(sample, row, "end_time"));
}

JobSpan read_cgroup(const Sample& sample, size_t row) {
  const auto number = [&](const char* name) { return number_of(sample, row, name); };
  JobSpan span = span_of(sample, sample.set->labels->names[row], span_source::cgroup);
  read_common(sample, row, span);
  span.peaks[Peak::node_cpu_count] = number_of(sample, {}, "node_cpu_count");
  span.peaks[Peak::memory] = plus(number("memory_anon"), number("memory_shared"));
  span.peaks[Peak::memory_with_cache] = std::max(number("memory_peak"), number("memory_used"));
  Totals& totals = span.last_totals;
  totals[Total::cpu_time] = scaled(number("cpu_time"), 1e-6);
  totals[Total::energy] = scaled(number("cpu_energy"), 1e-6);
  totals[Total::oom_kills] = number("oom_kills");
  totals[Total::disk] = plus(number("io_read_bytes"), number("io_write_bytes"));
  totals[Total::cpu_stall] = scaled(number("cpu_stall_some"), 1e-6);
  totals[Total::memory_stall] = scaled(number("memory_stall_some"), 1e-6);
  totals[Total::io_stall] = scaled(number("io_stall_some"), 1e-6);
  return span;
}

void read_gpu_values(const Sample& sample, size_t row, JobSpan& span) {
  span.peaks[Peak::memory] = number_of(sample, row, "memory_used");
  span.peaks[Peak::memory_limit] = number_of(sample, row, "memory_total");
  // An APU's energy is not the GPU's alone. read_apus() takes it.
  if (number_of(sample, row, "includes_cpu") > 0) return;
  span.last_totals[Total::energy] = scaled(number_of(sample, row, "energy"), 1e-6);
}

void read_held_gpu(const Sample& sample, size_t row, std::vector<JobSpan>& spans) {
  const std::string& label = sample.set->labels->names[row];
  const size_t slash = label.rfind('/');
  if (slash == 0 || slash == std::string::npos) return;
  JobSpan& span = spans.emplace_back(
      span_of(sample, label.substr(0, slash), span_source::gpu, label.substr(slash + 1)));
  read_common(sample, row, span);
  read_gpu_values(sample, row, span);
  span.last_totals[Total::gpu_time] = scaled(number_of(sample, row, "busy_time"), 1e-6);
}

JobSpan read_io(const Sample& sample, size_t row) {
  JobSpan span = span_of(sample, sample.set->labels->names[row], span_source::io, sample.set->name);
  span.start = from_microseconds(number_of(sample, row, "start_time"));
  span.last_totals[Total::filesystem] =
      plus(number_of(sample, row, "read_bytes"), number_of(sample, row, "write_bytes"));
  span.last_totals[Total::filesystem_operations] = number_of(sample, row, "operations");
  return span;
}

JobSpan read_scheduler(const JobRole& role, const Sample& sample) {
  const bool is_notice = role.kind == notice;
  // A notice is about another machine than the one that received it.
  const std::string_view node = is_notice ? text_of(sample, {}, "node") : "";
  JobSpan span =
      span_of(sample, sample.job_id, is_notice ? span_source::notice : span_source::record, "",
              sample.set->producer.name);
  read_common(sample, {}, span);
  if (!node.empty()) span.node = node;
  return span;
}

/// A record may come days late, and jobs are found by the times of their spans. So that of an ended
/// run gives a span for each of its days.
void add_by_day(JobSpan record, std::vector<JobSpan>& spans) {
  constexpr int most_days = 100;
  if (record.source != span_source::record || !record.start || record.end < record.start)
    return spans.push_back(std::move(record));
  const Nanos start = *record.start;
  Nanos last = record.end.value_or(start);
  for (int day = 0; day < most_days && last >= start; ++day) {
    JobSpan& span = spans.emplace_back(record);
    span.track = static_cast<int64_t>(static_cast<uint64_t>(span.track) + day);
    span.first = std::max(start, last - last % longest_span);
    span.last = std::exchange(last, span.first - 1ns);
  }
}

void read_apus(const Sample& sample, std::vector<JobSpan>& spans) {
  const Column includes_cpu(sample, true, "includes_cpu");
  const Column energy(sample, true, "energy");
  double microjoules = 0;
  std::string names;
  for (size_t row = 0; row < sample.set->row_count(); ++row) {
    if (includes_cpu.number(row).value_or(0) == 0) continue;
    microjoules += energy.number(row).value_or(NAN);
    names.append(sample.set->labels->names[row]).append(1, '/');
  }
  if (names.empty() || std::isnan(microjoules)) return;
  spans.emplace_back(span_of(sample, sample.job_id, span_source::node, apu_energy_part, names))
      .last_totals[Total::energy] = microjoules / 1e6;
}

void read_node_gpus(const Figure& busy, const Sample& sample, std::vector<JobSpan>& spans) {
  const std::vector<std::string>& labels = sample.set->labels->names;
  for (const Part& gpu : busy.parts_of(sample)) {
    JobSpan& span =
        spans.emplace_back(span_of(sample, sample.job_id, span_source::node_gpu, gpu.name));
    if (const auto row = std::ranges::find(labels, gpu.name); row != labels.end())
      read_gpu_values(sample, row - labels.begin(), span);
    span.last_totals[Total::gpu_time] = gpu.value / 100;
  }
  read_apus(sample, spans);
}

void read_node_total(const Sample& sample, Total total, const Parts& parts,
                     std::vector<JobSpan>& spans) {
  const Number sum = sum_of(parts);
  if (!sum || !std::isfinite(*sum)) return;
  // The sum jumps when a device comes or goes.
  std::string names;
  for (const Part& part : parts) names.append(part.name).append(1, '/');
  std::string part = total_names[static_cast<size_t>(total)];
  if (parts.size() == 1 && parts[0].name == sample.set->name) part += "/" + sample.set->name;
  // Spans of one part measure the same thing. These two count beside Lustre and InfiniBand.
  if (const std::string& schema = sample.set->schema->name;
      schema == "nfs" || schema == "slingshot")
    part += "/" + schema;
  spans.emplace_back(span_of(sample, sample.job_id, span_source::node, std::move(part), names))
      .last_totals[total] = sum;
}

void read_node(const Figure& figure, const Sample& sample, std::vector<JobSpan>& spans) {
  if (figure.name == "gpu_busy") return read_node_gpus(figure, sample, spans);
  if (figure.name == "power")
    return read_node_total(sample, Total::energy, figure.parts_of(sample), spans);
  if (figure.name == "cpu_busy") {
    const std::optional<CpuTotals> cpus = cpu_totals(sample);
    if (!cpus) return;
    JobSpan& span = spans.emplace_back(
        span_of(sample, sample.job_id, span_source::node, "cpu_time", std::to_string(cpus->count)));
    span.last_totals[Total::cpu_time] = cpus->busy_seconds;
    if (cpus->count > 0) span.peaks[Peak::node_cpu_count] = cpus->count;
  } else if (figure.name == "memory_used") {
    JobSpan& span = spans.emplace_back(span_of(sample, sample.job_id, span_source::node, "memory"));
    span.peaks[Peak::memory] = figure.combine(figure.parts_of(sample));
    span.peaks[Peak::memory_limit] = sum_of(figure_named("memory_total").parts_of(sample));
  }
  for (const auto& [name, total] : counted_figures) {
    if (name == figure.name) read_node_total(sample, total, figure.parts_of(sample), spans);
  }
}

}  // namespace

JobRole::JobRole(const std::string& schema) {
  for (const Figure& figure : analysis::figures()) {
    // Of power's sources, only RAPL's are all counters.
    const bool is_used = matches_any({"cpu_busy", "gpu_busy", "memory_used"}, figure.name) ||
                         (figure.name == "power" && schema == "rapl") ||
                         std::ranges::any_of(counted_figures, [&](const auto& counted) {
                           return counted.first == figure.name;
                         });
    if (is_used && figure.reads(schema)) figures.push_back(&figure);
  }
  kind = schema == job_io_schema            ? io
         : schema == job_notices_schema     ? notice
         : schema == jobs_schema            ? cgroups
         : schema == job_gpus_schema        ? gpus
         : schema == job_records_schema     ? record
         : schema == events_schema_name     ? ignored
         : is_variant_of(schema, "jobinfo") ? jobinfo
         : figures.empty()                  ? stamp
                                            : node;
}

Stamp stamp_of(const Sample& sample) {
  const SetInfo& set = *sample.set;
  return {set.producer.name, set.name,     set.epoch,    sample.seq,
          sample.time,       set.interval, sample.job_id};
}

JobSpan read_stamp(const Stamp& stamp) {
  return {.job_id = std::string(stamp.job_id),
          .node = std::string(stamp.producer),
          .first_seq = stamp.time.count(),
          .source = span_source::stamp,
          .first = stamp.time,
          .last = stamp.time,
          .last_seq = stamp.time.count(),
          .interval = stamp.interval};
}

void read_jobinfo(const Sample& sample, JobSpan& stamp) {
  // Our sampler's file may be about another job than the one that `jobs` names.
  if (const std::string_view id = text_of(sample, {}, "id"); !id.empty() && id != stamp.job_id)
    return;
  const auto either = [&](const char* ours, const char* theirs) {
    return std::max(text_of(sample, {}, ours), text_of(sample, {}, theirs));
  };
  stamp.facts[Fact::user] = either("user", "job_user");
  stamp.facts[Fact::name] = either("name", "job_name");
  stamp.peaks[Peak::uid] = std::max(number_of(sample, {}, "uid"), number_of(sample, {}, "user_id"));
}

void read_spans(const JobRole& role, const Sample& sample, std::vector<JobSpan>& spans) {
  const size_t before = spans.size();
  if (role.has_job_rows()) {
    for (size_t row = 0; row < sample.set->row_count(); ++row) {
      if (role.kind == cgroups) spans.push_back(read_cgroup(sample, row));
      if (role.kind == io) spans.push_back(read_io(sample, row));
      if (role.kind == gpus) read_held_gpu(sample, row, spans);
    }
  } else if (role.is_from_scheduler() && !sample.job_id.empty()) {
    add_by_day(read_scheduler(role, sample), spans);
  } else if (!sample.job_id.empty()) {
    for (const Figure* figure : role.figures) read_node(*figure, sample, spans);
  }
  for (size_t i = before; i < spans.size(); ++i) spans[i].first_totals = spans[i].last_totals;
}

}  // namespace tessera::analysis
