#include "core/model/sample.hpp"

#include "core/base/error.hpp"
#include "core/model/limits.hpp"

namespace tessera {

SetPtr make_set(SetInfo info) {
  check_name(info.producer.name, "producer name");
  check_name(info.name, "set name");
  if (info.row_count() > 0 && !info.schema->has_table()) {
    fail<FormatError>("set '{}' has rows, but its schema has no table", info.name);
  }
  if (info.cell_count() > limits::cells) {
    fail<FormatError>("set '{}' has {} cells, over the limit of {}", info.name, info.cell_count(),
                      limits::cells);
  }
  if (info.interval < 0ns || info.interval > 366 * 24h) {
    fail<FormatError>("set '{}' has an impossible interval", info.name);
  }
  return std::make_shared<const SetInfo>(std::move(info));
}

tessera_sample Sample::view() const {
  return {.size = sizeof(tessera_sample),
          .producer = set->producer.name.c_str(),
          .set = set->name.c_str(),
          .epoch = set->epoch,
          .seq = seq,
          .time_ns = time.count(),
          .duration_ns = duration.count(),
          .job_id = job_id.empty() ? nullptr : job_id.c_str(),
          .row_labels = set->labels->pointers.data(),
          .row_count = set->row_count(),
          .cells = words.data(),
          .present = presence(),
          .component_id = set->producer.component_id ? &*set->producer.component_id : nullptr,
          .app_id = app_id != 0 ? &app_id : nullptr,
          .interval_ns = set->interval.count()};
}

}  // namespace tessera
