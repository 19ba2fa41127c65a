#include "core/pipeline/health_set.hpp"

#include "core/base/random.hpp"
#include "core/model/limits.hpp"

namespace tessera::pipeline {
namespace {

void put_text(Values out, size_t index, size_t most_bytes, std::string_view text) {
  if (text.empty()) return;
  if (text.size() <= most_bytes) return out.put(index, text);
  size_t kept = most_bytes - 3;
  while (kept > 0 && (text[kept] & 0xc0) == 0x80) --kept;
  out.put(index, std::string(text.substr(0, kept)) + "...");
}

}  // namespace

HealthSet::HealthSet(Producer producer, const Schema& schema)
    : slots_(Values::slots_of(schema.row_name.empty() ? schema.metrics : schema.row_metrics)) {
  sample_.set = make_set({std::move(producer), schema.name, random_u64(), interval,
                          share_schema(schema), share_labels({})});
  sample_.seq = 1;
}

void HealthSet::begin(std::vector<std::string> labels) {
  SetInfo set = *sample_.set;
  size_t rows = 0;
  for (size_t bytes = 8; rows < std::min(labels.size(), limits::rows); ++rows) {
    bytes += labels[rows].size() + 2;
    if (bytes > limits::definition_bytes || set.first_cell_of_row(rows + 1) > limits::cells) break;
  }
  labels.resize(rows);
  set.labels = share_labels(labels);
  sample_.reset(set == *sample_.set ? sample_.set : make_set(std::move(set)));
  sample_.time = wall_now();
  cells_ = sample_.writable();
  next_row_ = 0;
}

void HealthSet::put_next(const std::vector<HealthValue>& values) {
  const SetInfo& set = *sample_.set;
  const bool has_rows = !set.schema->row_name.empty();
  if (has_rows && next_row_ == set.row_count()) return;
  const Values out(&cells_, &slots_, has_rows ? set.first_cell_of_row(next_row_++) : 0);
  for (size_t index = 0; index < slots_.size(); ++index) {
    const auto& held = values.at(index).held;
    if (const auto* number = std::get_if<uint64_t>(&held)) out.put(index, *number);
    if (const auto* number = std::get_if<int64_t>(&held)) out.put(index, *number);
    if (const auto* number = std::get_if<double>(&held)) out.put(index, *number);
    if (const auto* text = std::get_if<std::string>(&held))
      put_text(out, index, slots_[index].length, *text);
  }
}

}  // namespace tessera::pipeline
