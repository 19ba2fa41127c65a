#include "analysis/downsampler.hpp"

#include "analysis/values.hpp"

namespace tessera::analysis {
namespace {

bool is_averaged(const Metric& metric) {
  return metric.kind == Kind::gauge && metric.type != Type::text && metric.unit != code_unit;
}

/// Compares exactly, also past 2^53.
bool is_less(const Metric& metric, uint64_t one, uint64_t other) {
  if (widened(metric.type) == Type::f64)
    return std::bit_cast<double>(one) < std::bit_cast<double>(other);
  return widened(metric.type) == Type::s64 ? static_cast<int64_t>(one) < static_cast<int64_t>(other)
                                           : one < other;
}

SchemaPtr with_means(Schema schema) {
  for (auto* metrics : {&schema.metrics, &schema.row_metrics}) {
    for (Metric& metric : *metrics) {
      if (is_averaged(metric)) metric.type = Type::f64;
    }
  }
  return share_schema(schema);
}

/// Calls visit(metric, cell) for each cell, counted from 0.
template <class Visit>
void for_each_cell(const std::vector<Metric>& metrics, Visit visit) {
  size_t cell = 0;
  for (const Metric& metric : metrics) {
    for (size_t i = 0; i < metric.cells(); ++i) visit(metric, cell++);
  }
}

}  // namespace

std::vector<Sample> Downsampler::add(const Sample& sample) {
  const Nanos start = sample.time - sample.time % step_;
  std::vector<Sample> ended = start != start_ ? finish() : std::vector<Sample>();
  start_ = start;

  const SetInfo& set = *sample.set;
  const SharedSchema& schema = *set.schema;
  Bucket& bucket = buckets_[{set.producer.name, set.name, set.schema}];
  Sample& last = bucket.last;
  const bool one_job = !last.set || last.job_id == sample.job_id;
  const bool one_app = !last.set || last.app_id == sample.app_id;
  if (!last.set || sample.time >= last.time)
    last = {.set = sample.set, .seq = sample.seq, .time = sample.time};
  last.job_id = one_job ? sample.job_id : "";
  last.app_id = one_app ? sample.app_id : 0;

  const auto add_values = [&](const std::vector<Metric>& metrics, size_t from, size_t to) {
    bucket.totals.resize(schema.own_cells + bucket.labels.size() * schema.row_cells);
    for_each_cell(metrics, [&](const Metric& metric, size_t cell) {
      if (!sample.cells().has(from + cell)) return;
      Total& total = bucket.totals[to + cell];
      const double weight = of_rates_ && metric.unit.ends_with("/s")
                                ? to_seconds(std::min(sample.duration, step_))
                                : 1;
      const bool is_first = total.weight == 0;
      total.weight += weight;
      if (is_averaged(metric) && statistic_ != Statistic::mean) {
        const uint64_t bits = sample.words[from + cell];
        if (is_first || (statistic_ == Statistic::min ? is_less(metric, bits, total.last)
                                                      : is_less(metric, total.last, bits))) {
          total.last = bits;
        }
        return;
      }
      if (is_averaged(metric))
        total.sum += weight * as_number(sample.cells(), from + cell, metric.type);
      if (sample.time < total.last_time) return;
      total.last = sample.words[from + cell];
      total.last_time = sample.time;
    });
  };
  add_values(schema.metrics, 0, 0);
  for (size_t row = 0; row < set.row_count(); ++row) {
    const auto [entry, is_new] =
        bucket.rows.try_emplace(set.labels->names[row], bucket.labels.size());
    if (is_new) bucket.labels.push_back(entry->first);
    add_values(schema.row_metrics, set.first_cell_of_row(row),
               set.first_cell_of_row(entry->second));
  }
  return ended;
}

std::vector<Sample> Downsampler::finish() {
  std::vector<Sample> samples;
  for (auto& [key, bucket] : buckets_) {
    SchemaPtr& schema = schemas_[bucket.last.set->schema];
    if (!schema) {
      schema = bucket.last.set->schema;
      if (statistic_ == Statistic::mean) schema = with_means(*schema);
    }
    samples.emplace_back(summary(bucket, schema)).time = start_;
  }
  buckets_.clear();
  return samples;
}

Sample Downsampler::summary(Bucket& bucket, SchemaPtr schema) const {
  Sample result = std::move(bucket.last);
  SetInfo info = *result.set;
  info.schema = std::move(schema);
  info.labels = share_labels(bucket.labels);
  result.reset(make_set(std::move(info)));
  tessera_set cells = result.writable();
  const auto put_values = [&](const std::vector<Metric>& metrics, size_t first) {
    for_each_cell(metrics, [&](const Metric& metric, size_t cell) {
      const Total& total = bucket.totals[first + cell];
      if (total.weight == 0) return;
      tessera_put(&cells, first + cell,
                  is_averaged(metric) && statistic_ == Statistic::mean
                      ? std::bit_cast<uint64_t>(total.sum / total.weight)
                      : total.last);
    });
  };
  const SetInfo& set = *result.set;
  put_values(set.schema->metrics, 0);
  for (size_t row = 0; row < set.row_count(); ++row)
    put_values(set.schema->row_metrics, set.first_cell_of_row(row));
  return result;
}

}  // namespace tessera::analysis
