#include "core/pipeline/health_set.hpp"

#include "core/base/random.hpp"
#include "core/model/limits.hpp"

namespace tessera::pipeline {

HealthSet::HealthSet(Producer producer, const Schema& schema)
    : slots_(Values::slots_of(schema.metrics)), row_slots_(Values::slots_of(schema.row_metrics)) {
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

void HealthSet::put_text(Values out, size_t index, size_t most_bytes, std::string_view text) {
  if (text.empty()) return;
  if (text.size() <= most_bytes) return out.put(index, text);
  size_t kept = most_bytes - 3;
  while (kept > 0 && (text[kept] & 0xc0) == 0x80) --kept;
  out.put(index, std::string(text.substr(0, kept)) + "...");
}

}  // namespace tessera::pipeline
