#include "stores/history/projection.hpp"

#include <numeric>

#include "core/base/text.hpp"

namespace tessera::history {

Projection Projection::whole(const SchemaPtr& layout) {
  Projection projection{layout, layout};
  projection.own.targets.resize(layout->own_cells);
  projection.row.targets.resize(layout->row_cells);
  for (Cells* cells : {&projection.own, &projection.row})
    std::iota(cells->targets.begin(), cells->targets.end(), 0);
  return projection;
}

std::vector<uint32_t> Projection::rows_among(const std::vector<std::string>& labels) const {
  std::vector<uint32_t> kept;
  for (uint32_t index = 0; schema->row_cells > 0 && index < labels.size(); ++index) {
    if (rows.empty() || matches_any(rows, labels[index])) kept.push_back(index);
  }
  return kept;
}

void Projection::pad(Sample& sample) const {
  if (own.padding.empty() && row.padding.empty()) return;
  tessera_set cells = sample.writable();
  const auto pad_from = [&](const Cells& scope, size_t first) {
    for (const auto& [cell, text] : scope.padding) {
      if (sample.cells().has(first + text)) tessera_put(&cells, first + cell, 0);
    }
  };
  pad_from(own, 0);
  for (size_t index = 0; index < sample.set->row_count(); ++index)
    pad_from(row, sample.set->first_cell_of_row(index));
}

bool Wanted::has_set(const std::string& name) const {
  return sets.empty() || matches_any(sets, name);
}

}  // namespace tessera::history
