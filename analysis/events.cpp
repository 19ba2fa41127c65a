#include "analysis/events.hpp"

#include "analysis/values.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/model/event_payload.hpp"

namespace tessera::analysis {
namespace {

/// The event without the metrics that were read only to tell what it is about.
Sample narrowed(const Sample& event, const std::vector<std::string>& patterns) {
  const SharedSchema& whole = *event.set->schema;
  Schema schema{.name = whole.name, .notes = whole.notes};
  std::vector<size_t> kept_cells;
  size_t cell = 0;
  for (const Metric& metric : whole.metrics) {
    const bool is_kept = matches_any(patterns, metric.name);
    if (is_kept) schema.metrics.push_back(metric);
    for (const size_t end = cell + metric.cells(); cell < end; ++cell) {
      if (is_kept) kept_cells.push_back(cell);
    }
  }
  SetInfo set = *event.set;
  if (matches_any(patterns, more_payload_metric)) {
    schema.row_name = whole.row_name;
    schema.row_metrics = whole.row_metrics;
    for (; cell < set.cell_count(); ++cell) kept_cells.push_back(cell);
  } else {
    set.labels = share_labels({});
  }
  set.schema = share_schema(schema);

  Sample result = event;
  result.reset(make_set(std::move(set)));
  tessera_set cells = result.writable();
  for (size_t to = 0; to < kept_cells.size(); ++to) {
    if (event.cells().has(kept_cells[to])) tessera_put(&cells, to, event.words[kept_cells[to]]);
  }
  return result;
}

}  // namespace

std::string payload_of(const Sample& event) {
  std::vector<std::pair<uint64_t, std::string_view>> pieces = {
      {0, text_of(event, {}, payload_metric)}};
  const Column more(event, true, more_payload_metric);
  for (size_t row = 0; row < event.set->row_count(); ++row)
    pieces.emplace_back(to_number(event.set->labels->names[row]).value_or(0), more.text(row));
  std::ranges::stable_sort(pieces, {}, [](const auto& piece) { return piece.first; });
  std::string payload;
  for (const auto& [number, text] : pieces) payload += text;
  return payload;
}

bool is_about(const Sample& event, const HostList& nodes) {
  constexpr size_t most_nodes = 1 << 20;
  const std::string list = text_of(event, {}, format_metric) == hosts_format
                               ? payload_of(event)
                               : std::string(text_of(event, {}, "node"));
  if (list.empty() || nodes.contains(list))
    return nodes.contains(list.empty() ? event.set->producer.name : list);
  try {
    return std::ranges::any_of(HostList(list).expand(most_nodes),
                               [&](const std::string& name) { return nodes.contains(name); });
  } catch (const UsageError&) {
    return false;
  }
}

void add_metrics_of_subject(Selection& selection) {
  if (selection.metrics.empty()) return;
  selection.metrics.insert(selection.metrics.end(),
                           {"node", format_metric, payload_metric, more_payload_metric});
}

std::vector<SchemaSummary> EventReader::schemas() {
  std::vector<SchemaSummary> all = store_.schemas();
  // That nothing has happened is an answer, and no error.
  const auto place = std::ranges::lower_bound(all, events_schema_name, {}, &SchemaSummary::name);
  if (place == all.end() || place->name != events_schema_name)
    all.insert(place, {events_schema_name, events_schema().metrics});
  return all;
}

void EventReader::read(const Selection& selection, const Visitor& visitor) {
  if (selection.schema != events_schema_name) return store_.read(selection, visitor);
  if (std::ranges::count(store_.schemas(), events_schema_name, &SchemaSummary::name) == 0) return;
  Selection all = selection;
  all.nodes.reset();
  if (matches_any(all.metrics, payload_metric)) all.metrics.emplace_back(more_payload_metric);
  const std::vector<std::string> wanted = all.metrics;
  if (selection.nodes) add_metrics_of_subject(all);
  const auto take = [&](Sample& event) {
    if (selection.nodes && !is_about(event, *selection.nodes)) return true;
    if (!wanted.empty()) event = narrowed(event, wanted);
    return visitor.take(event);
  };
  store_.read(all, {take, visitor.wants, visitor.progress});
}

}  // namespace tessera::analysis
