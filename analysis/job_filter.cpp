#include "analysis/job_filter.hpp"

#include <algorithm>

#include <tessera/cpu_list.hpp>

namespace tessera::analysis {
namespace {

constexpr const char* jobs_schema = "jobs";
constexpr const char* cpus_metric = "cpus";

/// The longest that one sample of `jobs` speaks for its node.
constexpr Nanos longest_validity = 1h;
/// Stands in for a set's interval until two of its samples in a row have shown that.
constexpr Nanos assumed_interval = 1min;

Nanos shifted(Nanos time, Nanos by) {
  int64_t sum = 0;
  if (!__builtin_add_overflow(time.count(), by.count(), &sum)) return Nanos(sum);
  return by < 0ns ? Nanos::min() : Nanos::max();
}

/// The job's CPUs by a sample of `jobs`, empty if they are not known. Nothing if it has no row.
std::optional<std::string> cpus_in(const Sample& sample, const std::string& job_id) {
  const SetInfo& set = *sample.set;
  const auto row = std::find(set.labels->names.begin(), set.labels->names.end(), job_id);
  if (row == set.labels->names.end()) return std::nullopt;
  const Metric& metric = set.schema->row_metrics.front();
  const size_t cell = set.first_cell_of_row(row - set.labels->names.begin());
  if (metric.type != Type::text || !sample.cells().has(cell)) return "";
  return std::string(sample.cells().as_text(cell, metric.length));
}

bool lists_cpu(std::string_view list, std::string_view label) {
  const auto cpu = label.starts_with("cpu") ? to_number<int>(label.substr(3)) : std::nullopt;
  bool listed = false;
  const auto visit = [&](int first, int last) {
    listed = listed || (first <= *cpu && *cpu <= last);
  };
  return cpu && for_each_cpu_range(list, visit) && listed;
}

/// The sample with only these rows, and with the set's own values absent.
Sample with_only_rows(const Sample& whole, const std::vector<size_t>& rows) {
  SetInfo info = *whole.set;
  std::vector<std::string> labels;
  labels.reserve(rows.size());
  for (const size_t row : rows) labels.push_back(info.labels->names[row]);
  info.labels = share_labels(labels);

  Sample part{.seq = whole.seq, .time = whole.time, .duration = whole.duration};
  part.reset(make_set(std::move(info)));
  const Cells source = whole.cells();
  tessera_set target = part.writable();
  size_t to = part.set->first_cell_of_row(0);
  for (const size_t row : rows) {
    const size_t end = whole.set->first_cell_of_row(row + 1);
    for (size_t from = whole.set->first_cell_of_row(row); from < end; ++from, ++to) {
      if (source.has(from)) tessera_put(&target, to, source.as_unsigned(from));
    }
  }
  return part;
}

}  // namespace

/// Turns the samples of one `jobs` set into holdings. A sample speaks for its node until the next
/// one. Where that is missing, nobody knows what ran, and it speaks for one interval only.
class JobFilter::Tracker {
 public:
  explicit Tracker(const Sighting& sighting) : first_(sighting.first), last_(sighting.last) {}

  bool wants(Nanos time) const { return time >= first_ && !is_done(); }
  bool is_done() const { return previous_ && previous_->time > last_; }

  void add(const Sample& sample, std::optional<std::string> cpus) {
    if (previous_) {
      if (sample.set->epoch == previous_->epoch && sample.seq == previous_->seq + 1) {
        interval_ =
            std::min(sample.time, shifted(previous_->time, longest_validity)) - previous_->time;
      }
      close_previous(sample.time);
    }
    previous_ = {sample.set->epoch, sample.seq, sample.time, std::move(cpus)};
  }

  std::vector<Holding> finish() {
    if (previous_) close_previous(Nanos::max());
    return std::move(holdings_);
  }

 private:
  struct Reading {
    uint64_t epoch;
    uint64_t seq;
    Nanos time;
    std::optional<std::string> cpus;
  };

  void close_previous(Nanos next) {
    if (!previous_->cpus) return;
    const Period period{previous_->time, std::min(next, shifted(previous_->time, interval_))};
    if (!holdings_.empty() && holdings_.back().period.until == period.since &&
        holdings_.back().cpus == *previous_->cpus) {
      holdings_.back().period.until = period.until;
    } else {
      holdings_.push_back({period, *previous_->cpus});
    }
  }

  Nanos first_;
  Nanos last_;
  Nanos interval_ = assumed_interval;
  std::optional<Reading> previous_;
  std::vector<Holding> holdings_;
};

JobFilter::JobFilter(std::string job_id, Reader& store, const SchemaSummary& schema,
                     const Selection& selection, const std::function<void(double)>& progress)
    : job_id_(std::move(job_id)), has_job_rows_(schema.name == jobs_schema) {
  if (schema.row_name == "cpu") find_holdings(store, selection, progress);
}

void JobFilter::find_holdings(Reader& store, const Selection& selection,
                              const std::function<void(double)>& progress) {
  const Period around{shifted(selection.period.since, -longest_validity), selection.period.until};
  std::map<std::pair<std::string, std::string>, Tracker> trackers;
  Period seen{Nanos::max(), Nanos::min()};
  for (const Sighting& sighting : store.find_row(jobs_schema, job_id_, around)) {
    if (selection.nodes && !selection.nodes->contains(sighting.producer)) continue;
    trackers.try_emplace({sighting.producer, sighting.set}, sighting);
    seen = {std::min(seen.since, sighting.first),
            std::max(seen.until, shifted(sighting.last, longest_validity))};
  }
  if (trackers.empty()) return;

  const auto wants = [&](const SampleHead& head) {
    const auto found = trackers.find({std::string(head.producer), std::string(head.set)});
    return found != trackers.end() && found->second.wants(head.time);
  };
  size_t unfinished = trackers.size();
  const auto take = [&](const Sample& sample) {
    Tracker& tracker = trackers.at({sample.set->producer.name, sample.set->name});
    if (tracker.is_done()) return true;
    tracker.add(sample, cpus_in(sample, job_id_));
    return !tracker.is_done() || --unfinished > 0;
  };
  store.read(
      {.schema = jobs_schema, .period = seen, .nodes = selection.nodes, .metrics = {cpus_metric}},
      {take, wants, progress});
  for (auto& [key, tracker] : trackers) holdings_.emplace(key.first, tracker.finish());
}

const std::string* JobFilter::cpus_held(std::string_view producer, Nanos time) const {
  for (auto [entry, end] = holdings_.equal_range(producer); entry != end; ++entry) {
    const std::vector<Holding>& holdings = entry->second;
    const auto found =
        std::partition_point(holdings.begin(), holdings.end(),
                             [&](const Holding& holding) { return holding.period.until <= time; });
    if (found != holdings.end() && found->period.since <= time) return &found->cpus;
  }
  return nullptr;
}

bool JobFilter::accepts(const SampleHead& head) const {
  if (!head.job_id.empty()) return head.job_id == job_id_;
  return has_job_rows_ || cpus_held(head.producer, head.time) != nullptr;
}

bool JobFilter::narrow(Sample& sample) const {
  if (!sample.job_id.empty()) return true;
  const std::string* cpus = cpus_held(sample.set->producer.name, sample.time);
  std::vector<size_t> rows;
  for (size_t row = 0; row < sample.set->row_count(); ++row) {
    const std::string& label = sample.set->labels->names[row];
    if (cpus != nullptr ? lists_cpu(*cpus, label) : label == job_id_) rows.push_back(row);
  }
  if (rows.empty()) return false;
  sample = with_only_rows(sample, rows);
  return true;
}

}  // namespace tessera::analysis
