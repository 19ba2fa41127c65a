#include "stores/common/sample_builder.hpp"

#include <charconv>

#include "core/base/text.hpp"

namespace tessera::stores {
namespace {

constexpr size_t most_kept_schemas = 256;

}  // namespace

Sample empty_sample(FixedValues fixed, SchemaPtr schema, LabelsPtr labels) {
  SetInfo info{.producer = std::move(fixed.producer),
               .name = std::string(fixed.set),
               .schema = std::move(schema),
               .labels = std::move(labels)};
  std::from_chars(fixed.epoch.begin(), fixed.epoch.end(), info.epoch, 16);

  Sample sample{.seq = fixed.seq,
                .time = fixed.time,
                .job_id = std::string(fixed.job_id),
                .app_id = fixed.app_id};
  sample.reset(make_set(std::move(info)));
  return sample;
}

bool SampleBuilder::follow(std::vector<stores::StoredColumn> own, const std::string& row_name,
                           std::vector<stores::StoredColumn> rows) {
  const auto is_unwanted = [&](const stores::StoredColumn& column) {
    return !selection_.metrics.empty() && !matches_any(selection_.metrics, column.metric.name);
  };
  std::erase_if(own, is_unwanted);
  std::erase_if(rows, is_unwanted);
  if (own == own_.columns() && rows == rows_.columns()) return false;

  own_ = ColumnDecoder(std::move(own));
  rows_ = ColumnDecoder(std::move(rows));
  row_name_ = rows_.columns().empty() ? "" : row_name;
  schemas_.clear();
  return true;
}

void SampleBuilder::begin_sample() {
  own_.begin_sample();
  rows_.begin_sample();
}

Sample SampleBuilder::build(FixedValues fixed, const std::vector<std::string>& labels) {
  const Choices choices(own_.choose(), rows_.choose());
  if (schemas_.size() >= most_kept_schemas) schemas_.clear();
  SchemaPtr& schema = schemas_[choices];
  if (!schema) {
    schema = share_schema(
        {selection_.schema, own_.metrics(choices.first), row_name_, rows_.metrics(choices.second)});
  }
  if (!labels_ || labels_->names != labels) labels_ = share_labels(labels);
  Sample sample = empty_sample(std::move(fixed), schema, labels_);
  tessera_set cells = sample.writable();
  own_.put_lines(choices.first, cells, 0);
  rows_.put_lines(choices.second, cells, schema->own_cells);
  return sample;
}

}  // namespace tessera::stores
