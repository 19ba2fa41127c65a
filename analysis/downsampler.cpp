#include "analysis/downsampler.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/values.hpp"

namespace tessera::analysis {
namespace {

SchemaPtr with_means(Schema schema) {
  for (auto* metrics : {&schema.metrics, &schema.row_metrics}) {
    for (Metric& metric : *metrics) {
      if (is_averaged(metric)) metric.type = Type::f64;
    }
  }
  return share_schema(schema);
}

}  // namespace

template <class AddValue>
std::vector<Sample> Downsampler::add(const Sample& head, Nanos first_time, AddValue add_value) {
  const Nanos start = start_of_step(head.time, steps_.length);
  std::vector<Sample> ended = start != start_ ? finish() : std::vector<Sample>();
  start_ = start;

  const SetInfo& set = *head.set;
  const SharedSchema& schema = *set.schema;
  Bucket& bucket = buckets_[{set.producer.name, set.name, set.schema}];
  Sample& last = bucket.last;
  const bool one_job = !last.set || last.job_id == head.job_id;
  const bool one_app = !last.set || last.app_id == head.app_id;
  const bool is_last = !last.set || head.time >= last.time;
  if (is_last) last = {.set = head.set, .seq = head.seq, .time = head.time};
  last.job_id = one_job ? head.job_id : "";
  last.app_id = one_app ? head.app_id : 0;

  if (bucket.labels != set.labels || !is_last) {
    bucket.labels = set.labels;
    bucket.indexes.clear();
    for (const std::string& label : set.labels->names) {
      const Row seen{bucket.rows.size(), {first_time, bucket.indexes.size()}};
      Row& row = bucket.rows.try_emplace(label, seen).first->second;
      row.first_place = std::min(row.first_place, seen.first_place);
      bucket.indexes.push_back(row.index);
    }
    bucket.totals.resize(set.first_cell_of_row(bucket.rows.size()));
  }
  const auto add_values = [&](const std::vector<Metric>& metrics, size_t from, size_t to) {
    for_each_cell(metrics, [&](const Metric& metric, size_t cell) {
      add_value(metric, from + cell, bucket.totals[to + cell]);
    });
  };
  add_values(schema.metrics, 0, 0);
  for (size_t row = 0; row < set.row_count(); ++row) {
    add_values(schema.row_metrics, set.first_cell_of_row(row),
               set.first_cell_of_row(bucket.indexes[row]));
  }
  return ended;
}

void Downsampler::add_to(Total& total, const Metric& metric, Total more) const {
  const bool is_first = total.weight == 0;
  total.weight += more.weight;
  total.sum += more.sum;
  const bool replaces = !is_averaged(metric) ? more.last_time >= total.last_time
                        : steps_.statistic == Statistic::min
                            ? is_less(metric.type, more.last, total.last)
                            : is_less(metric.type, total.last, more.last);
  if (!is_first && !replaces) return;
  total.last = more.last;
  total.last_time = more.last_time;
}

std::vector<Sample> Downsampler::add(const Sample& sample) {
  const Cells cells = sample.cells();
  const double span = to_seconds(std::min(sample.duration, steps_.length));
  return add(sample, sample.time, [&](const Metric& metric, size_t cell, Total& total) {
    if (!cells.has(cell)) return;
    const double weight = steps_.of_rates && counts_by_span(metric) ? span : 1;
    const double sum = is_averaged(metric) ? weight * as_number(cells, cell, metric.type) : 0;
    if (std::isnan(sum)) return;
    add_to(total, metric, {sum, weight, cells.as_unsigned(cell), sample.time});
  });
}

std::vector<Sample> Downsampler::add(const Rollup& rollup) {
  if (steps_.of_rates && !rollup.has_rates()) return {};
  const Sample head{.set = rollup.set,
                    .seq = rollup.last_seq,
                    .time = rollup.last_time,
                    .job_id = rollup.job_id,
                    .app_id = rollup.app_id};
  const double share = rollup.sample_count() == 1 && rollup.span > steps_.length
                           ? to_seconds(steps_.length) / to_seconds(rollup.span)
                           : 1;
  return add(head, rollup.first_time, [&](const Metric& metric, size_t index, Total& total) {
    const Rollup::Cell& cell = rollup.cells[index];
    const bool gives_most = is_averaged(metric) && steps_.statistic == Statistic::max;
    Total more{cell.sum, static_cast<double>(cell.count), gives_most ? cell.most : cell.value,
               rollup.last_time};
    if (steps_.of_rates &&
        (metric.is_counter() || (is_averaged(metric) && counts_by_span(metric)))) {
      more.sum = cell.growth * share;
      more.weight = to_seconds(cell.span) * share;
    }
    if (more.weight > 0) add_to(total, metric, more);
  });
}

std::vector<Sample> Downsampler::finish() {
  std::vector<Sample> samples;
  for (auto& [key, bucket] : buckets_) {
    SchemaPtr& schema = schemas_[bucket.last.set->schema];
    if (!schema) {
      schema = bucket.last.set->schema;
      if (steps_.of_rates) schema = with_rates(*schema);
      if (steps_.statistic == Statistic::mean) schema = with_means(*schema);
    }
    samples.emplace_back(summary(bucket, schema)).time = start_;
    bucket = {};
  }
  buckets_.clear();
  return samples;
}

Sample Downsampler::summary(Bucket& bucket, SchemaPtr schema) const {
  std::vector<std::pair<std::string, Row>> rows(bucket.rows.begin(), bucket.rows.end());
  std::stable_sort(rows.begin(), rows.end(), [](const auto& one, const auto& other) {
    return one.second.first_place < other.second.first_place;
  });
  std::vector<std::string> labels;
  labels.reserve(rows.size());
  for (auto& [label, row] : rows) labels.push_back(std::move(label));

  Sample result = std::move(bucket.last);
  SetInfo info = *result.set;
  info.schema = std::move(schema);
  if (labels != info.labels->names) info.labels = share_labels(labels);
  result.reset(make_set(std::move(info)));
  tessera_set cells = result.writable();
  const auto put_values = [&](const std::vector<Metric>& metrics, size_t from, size_t to) {
    for_each_cell(metrics, [&](const Metric& metric, size_t cell) {
      const Total& total = bucket.totals[from + cell];
      if (total.weight == 0) return;
      tessera_put(&cells, to + cell,
                  is_averaged(metric) && steps_.statistic == Statistic::mean
                      ? std::bit_cast<uint64_t>(total.sum / total.weight)
                      : total.last);
    });
  };
  const SetInfo& set = *result.set;
  put_values(set.schema->metrics, 0, 0);
  for (size_t row = 0; row < rows.size(); ++row) {
    put_values(set.schema->row_metrics, set.first_cell_of_row(rows[row].second.index),
               set.first_cell_of_row(row));
  }
  return result;
}

}  // namespace tessera::analysis
