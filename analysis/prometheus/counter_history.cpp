#include "analysis/prometheus/counter_history.hpp"

#include <algorithm>
#include <map>

#include "core/base/format.hpp"
#include "core/base/text.hpp"
#include "core/model/counters.hpp"

namespace tessera::prometheus {
namespace {

constexpr uint64_t never_shown = UINT64_MAX;

/// The highest value of a counter that has fewer than 64 bits, and otherwise 0.
uint64_t top_of(const Metric& metric) {
  if (metric.type == Type::u32) return UINT32_MAX;
  if (metric.type == Type::u16) return UINT16_MAX;
  return metric.type == Type::u8 ? UINT8_MAX : 0;
}

bool can_fall(const Metric& metric) {
  return metric.is_counter() && (top_of(metric) != 0 || metric.unit == "jiffies");
}

/// One cell of a counter that can fall.
struct Place {
  std::string_view row;  ///< Empty for the set's own values.
  const Metric* metric;
  size_t element;
  size_t cell;

  auto name() const { return std::tuple(row, std::string_view(metric->name), element); }
};

template <class Visit>
void for_each_place(const SetInfo& set, Visit visit) {
  for (const bool of_rows : {false, true}) {
    size_t first = 0;
    for (const Metric& metric : of_rows ? set.schema->row_metrics : set.schema->metrics) {
      const size_t rows = !can_fall(metric) ? 0 : of_rows ? set.row_count() : 1;
      for (size_t row = 0; row < rows; ++row) {
        const std::string_view label = of_rows ? std::string_view(set.labels->names[row]) : "";
        const size_t cell = (of_rows ? set.first_cell_of_row(row) : 0) + first;
        for (size_t element = 0; element < metric.cells(); ++element)
          visit(Place{label, &metric, element, cell + element});
      }
      first += metric.cells();
    }
  }
}

uint64_t key_of(const SetInfo& set, const Place& place) {
  return stable_hash(fmt::format("{}\n{}\n{}\n{}\n{}", set.producer.name, set.name, place.row,
                                 place.metric->name, place.element));
}

/// Returns a narrow counter's value with all its wraps added, given what was shown `before` and in
/// which epoch.
uint64_t carried_on(const SetInfo& set, const Place& place, uint64_t value,
                    NumberTable::Entry before, NumberTable& wrapped) {
  const uint64_t top = top_of(*place.metric);
  if (before.value == never_shown) {
    const NumberTable::Entry* saved = wrapped.empty() ? nullptr : wrapped.find(key_of(set, place));
    if (saved == nullptr) return value;
    before = *saved;
  }
  const bool fell = value < (before.value & top);
  // A new epoch may be a reboot, so a fall there is a reset. Any other goes on from where it was.
  if (fell && (before.epoch != set.epoch || !growth(*place.metric, before.value & top, value))) {
    if (before.value > top) wrapped.erase(key_of(set, place));
    return value;
  }
  const uint64_t total = before.value + ((value - before.value) & top);
  if (total > top) wrapped.put(key_of(set, place), {total, set.epoch}, fell);
  return total;
}

}  // namespace

void CounterHistory::smooth(Sample& sample, NumberTable* wrapped) {
  const SetInfo& set = *sample.set;
  const uint64_t last_epoch = set_ ? set_->epoch : set.epoch;
  if (set_ != sample.set) follow(sample.set);
  if (shown_.empty()) return;
  const Cells cells = sample.cells();
  for_each_place(set, [&](const Place& place) {
    if (!cells.has(place.cell)) return;
    uint64_t& value = sample.words[place.cell];
    uint64_t& shown = shown_[place.cell];
    if (shown != never_shown && is_slight_step_back(*place.metric, shown, value)) {
      value = shown;
    } else if (wrapped != nullptr && top_of(*place.metric) != 0) {
      value = carried_on(set, place, value, {shown, last_epoch}, *wrapped);
    }
    shown = value;
  });
}

void CounterHistory::follow(const SetPtr& set) {
  std::map<decltype(Place().name()), uint64_t> by_name;
  if (set_) {
    for_each_place(*set_, [&](const Place& place) { by_name[place.name()] = shown_[place.cell]; });
  }
  shown_.clear();
  for_each_place(*set, [&](const Place& place) {
    shown_.resize(set->cell_count(), never_shown);
    if (const auto found = by_name.find(place.name()); found != by_name.end())
      shown_[place.cell] = found->second;
  });
  set_ = set;
}

}  // namespace tessera::prometheus
