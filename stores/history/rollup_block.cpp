#include "stores/history/rollup_block.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace tessera::history {
namespace {

/// The cells that stand for one of the set's. Each is the difference from its usual value, so
/// that most are 0. A sum is split, since whole numbers compress far better than floats.
enum Plane : uint8_t {
  value,
  range,      ///< The most, less the least.
  missing,    ///< How many of the samples lack the value.
  whole_sum,  ///< Less the count times the least.
  float_sum,
  whole_growth,  ///< Less the change of the last value since the block's rollup before.
  float_growth,
  missing_span,
  plane_count,
};

/// These follow the planes of the set's own cells.
enum Extra : uint8_t { earlier_samples, time_since_first, changing_rows, extra_count };

/// It has only the counts of cells, which is all that a block needs.
SchemaPtr planes_of(const SharedSchema& schema) {
  auto planes = std::make_shared<SharedSchema>();
  planes->metrics.resize(1);
  planes->own_cells = plane_count * schema.own_cells + extra_count;
  planes->row_cells = plane_count * schema.row_cells;
  return planes;
}

Projection planes_of(const Projection& plain) {
  Projection planes{planes_of(*plain.layout), planes_of(*plain.schema), {}, {}, plain.rows};
  const auto widen = [](const Projection::Cells& cells, size_t width, Projection::Cells& wide) {
    for (size_t plane = 0; plane < plane_count; ++plane) {
      for (const uint32_t target : cells.targets) {
        wide.targets.push_back(
            target == Projection::dropped ? target : static_cast<uint32_t>(plane * width + target));
      }
    }
    wide.padding = cells.padding;
  };
  widen(plain.own, plain.schema->own_cells, planes.own);
  widen(plain.row, plain.schema->row_cells, planes.row);
  for (size_t extra = 0; extra < extra_count; ++extra)
    planes.own.targets.push_back(
        static_cast<uint32_t>(plane_count * plain.schema->own_cells + extra));
  return planes;
}

/// One cell of a rollup, and where its planes are in a sample.
struct Place {
  const Metric& metric;
  size_t cell;
  size_t first;
  size_t width;
  /// That of the block's rollup before.
  std::optional<uint64_t> earlier_value;

  size_t of(Plane plane) const { return first + plane * width; }
};

/// `earlier` are the planes of the block's rollup before. It may be null.
template <class Visit>
void for_each_place(const SetInfo& set, const Sample* earlier, Visit visit) {
  const SharedSchema& schema = *set.schema;
  const auto visit_all = [&](const std::vector<Metric>& metrics, size_t width, size_t cell,
                             size_t first, std::optional<size_t> first_before) {
    analysis::for_each_cell(metrics, [&](const Metric& metric, size_t index) {
      Place place{metric, cell + index, first + index, width};
      if (first_before && earlier->cells().has(*first_before + index))
        place.earlier_value = earlier->words[*first_before + index];
      visit(place);
    });
  };
  const auto first_of_row = [&](size_t row) {
    return plane_count * set.first_cell_of_row(row) + extra_count;
  };
  visit_all(schema.metrics, schema.own_cells, 0, 0,
            earlier != nullptr ? std::optional<size_t>(0) : std::nullopt);
  // By name, since a reader may have left some rows out.
  std::map<std::string_view, size_t> rows_before;
  const bool has_same_rows = earlier != nullptr && earlier->set->labels == set.labels;
  for (size_t row = 0; earlier != nullptr && !has_same_rows && row < earlier->set->row_count();
       ++row)
    rows_before.emplace(earlier->set->labels->names[row], row);
  for (size_t row = 0; row < set.row_count(); ++row) {
    std::optional<size_t> before;
    if (has_same_rows) {
      before = first_of_row(row);
    } else if (const auto found = rows_before.find(set.labels->names[row]);
               found != rows_before.end()) {
      before = first_of_row(found->second);
    }
    visit_all(schema.row_metrics, schema.row_cells, set.first_cell_of_row(row), first_of_row(row),
              before);
  }
}

uint64_t usual_sum(const Place& place, const Rollup::Cell& cell) {
  return widened(place.metric.type) == Type::f64 ? 0 : cell.count * cell.value;
}

uint64_t usual_growth(const Place& place, const Rollup::Cell& cell) {
  return place.earlier_value && place.metric.is_counter() && widened(place.metric.type) != Type::f64
             ? cell.value - *place.earlier_value
             : 0;
}

Sample to_planes(const Rollup& rollup, const SchemaPtr& schema, const Sample* earlier) {
  SetInfo set = *rollup.set;
  set.schema = schema;
  Sample sample{.seq = rollup.last_seq,
                .time = rollup.last_time,
                .duration = rollup.span,
                .job_id = rollup.job_id,
                .app_id = rollup.app_id};
  sample.reset(std::make_shared<const SetInfo>(std::move(set)));
  tessera_set cells = sample.writable();
  for_each_place(*rollup.set, earlier, [&](const Place& place) {
    const Rollup::Cell& cell = rollup.cells[place.cell];
    if (cell.count == 0) return;
    const auto put = [&](Plane plane, uint64_t bits) {
      tessera_put(&cells, place.of(plane), bits);
    };
    const auto put_split = [&](Plane whole, Plane rest, double number, uint64_t usual) {
      const bool is_whole = std::abs(number) < 0x1p62 && number == std::trunc(number);
      is_whole ? put(whole, static_cast<uint64_t>(static_cast<int64_t>(number)) - usual)
               : put(rest, std::bit_cast<uint64_t>(number));
    };
    put(value, cell.value);
    put(missing, rollup.sample_count() - cell.count);
    if (analysis::is_averaged(place.metric)) {
      put(range, cell.most - cell.value);
      put_split(whole_sum, float_sum, cell.sum, usual_sum(place, cell));
    }
    if (cell.span == 0ns) return;
    put_split(whole_growth, float_growth, cell.growth, usual_growth(place, cell));
    put(missing_span, static_cast<uint64_t>((rollup.span - cell.span).count()));
  });
  const size_t extras = schema->own_cells - extra_count;
  tessera_put(&cells, extras + earlier_samples, rollup.last_seq - rollup.first_seq);
  tessera_put(&cells, extras + time_since_first,
              static_cast<uint64_t>((rollup.last_time - rollup.first_time).count()));
  tessera_put(&cells, extras + changing_rows, rollup.has_changing_rows ? 1 : 0);
  return sample;
}

Rollup from_planes(const Sample& sample, const SchemaPtr& schema, const Sample* earlier) {
  const Cells cells = sample.cells();
  const size_t extras = sample.set->schema->own_cells - extra_count;
  if (cells.as_unsigned(extras + time_since_first) > uint64_t{hour.count()} ||
      sample.duration < 0ns || sample.duration > hour + longest_interval) {
    throw FormatError("a rollup is too long");
  }
  SetInfo set = *sample.set;
  set.schema = schema;
  Rollup rollup{make_set(std::move(set)),
                sample.seq - cells.as_unsigned(extras + earlier_samples),
                sample.seq,
                sample.time - Nanos(cells.as_signed(extras + time_since_first)),
                sample.time,
                sample.duration,
                sample.job_id,
                sample.app_id,
                cells.as_unsigned(extras + changing_rows) != 0};
  rollup.cells.resize(rollup.set->cell_count());
  for_each_place(*rollup.set, earlier, [&](const Place& place) {
    if (!cells.has(place.of(value))) return;
    const auto get = [&](Plane plane) { return cells.as_unsigned(place.of(plane)); };
    const auto get_split = [&](Plane whole, Plane rest, uint64_t usual) {
      return cells.has(place.of(whole))
                 ? static_cast<double>(static_cast<int64_t>(get(whole) + usual))
                 : cells.as_double(place.of(rest));
    };
    Rollup::Cell& cell = rollup.cells[place.cell];
    cell.value = get(value);
    cell.count = rollup.sample_count() - get(missing);
    cell.most = cell.value + get(range);
    cell.sum = get_split(whole_sum, float_sum, usual_sum(place, cell));
    if (!cells.has(place.of(missing_span))) return;
    cell.growth = get_split(whole_growth, float_growth, usual_growth(place, cell));
    cell.span =
        Nanos(static_cast<int64_t>(static_cast<uint64_t>(rollup.span.count()) - get(missing_span)));
  });
  return rollup;
}

}  // namespace

void code_rollups(const std::vector<Rollup>& rollups, bool are_figures,
                  std::vector<Block>& blocks) {
  BlockBuilder builder;
  SchemaPtr layout;
  SchemaPtr planes;
  const auto end_block = [&] {
    if (builder.is_empty()) return;
    Block& block = blocks.emplace_back();
    const auto [first, last] = std::minmax_element(
        builder.samples().begin(), builder.samples().end(),
        [](const auto& one, const auto& other) { return one->time < other->time; });
    block.hour = start_of_step((*first)->time, hour);
    block.node = (*first)->set->producer.name;
    block.schema = are_figures ? figures_key : layout->name;
    block.definition = layout;
    block.layout = hash_of(*layout);
    block.period = {(*first)->time, (*last)->time + 1ns};
    block.samples = std::ssize(builder.samples());
    block.data = builder.finish(cells_of_steady_sum(*layout));
  };
  for (const Rollup& rollup : rollups) {
    if (rollup.set->schema != layout) {
      end_block();
      layout = rollup.set->schema;
      planes = planes_of(*layout);
    }
    const Sample* earlier = builder.is_empty() ? nullptr : builder.samples().back().get();
    Sample sample = to_planes(rollup, planes, earlier);
    if (!builder.takes(sample)) {
      end_block();
      sample = to_planes(rollup, planes, nullptr);
    }
    builder.add(std::make_shared<const Sample>(std::move(sample)));
  }
  end_block();
}

void decode_rollups(std::string_view data, const std::string& node, const Projection& projection,
                    const Wanted& wanted, std::vector<Rollup>& rollups) {
  // Each is coded against the one before, so none is left out until all are decoded.
  const Projection planes = planes_of(projection);
  const Sample* earlier = nullptr;
  for (const Sample& sample : decode_block(data, node, planes, wanted, {})) {
    if (projection.keeps_samples_without_rows || sample.set->row_count() > 0)
      rollups.push_back(from_planes(sample, projection.schema, earlier));
    earlier = &sample;
  }
}

}  // namespace tessera::history
