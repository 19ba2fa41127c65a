#include "stores/history/catalogue.hpp"

#include "core/base/text.hpp"
#include "stores/common/columns.hpp"

namespace tessera::history {
namespace {

/// Names that come and go can add up to more metrics than one sample may have.
constexpr size_t most_metrics_with_absent = 4096;

template <class Forms>
auto find_form(Forms& forms, const Metric& metric) {
  return std::find_if(forms.begin(), forms.end(), [&](const Metric& form) {
    return form.is_array() == metric.is_array() && stores::can_share_column(form, metric);
  });
}

Metric merged(const Metric& form, const Metric& metric) {
  return stores::merged({form.name, form}, metric).metric;
}

}  // namespace

void Catalogue::Metrics::add(const std::vector<Metric>& metrics) {
  for (const Metric& metric : metrics) {
    const auto [entry, is_new] = indexes_.try_emplace(metric.name, forms_.size());
    std::vector<Metric>& forms = is_new ? forms_.emplace_back() : forms_[entry->second];
    if (const auto form = find_form(forms, metric); form != forms.end()) {
      *form = merged(*form, metric);
    } else {
      forms.push_back(metric);
    }
  }
}

std::vector<Metric> Catalogue::Metrics::first_forms() const {
  std::vector<Metric> metrics;
  metrics.reserve(forms_.size());
  for (const std::vector<Metric>& forms : forms_) metrics.push_back(forms[0]);
  return metrics;
}

std::vector<Metric> Catalogue::Metrics::project(const std::vector<Metric>& stored,
                                                const std::vector<std::string>& patterns,
                                                Projection::Cells& cells, bool& keeps_kinds) const {
  std::map<std::string_view, std::pair<const Metric*, size_t>> by_name;
  for (const Metric& metric : stored) {
    by_name[metric.name] = {&metric, cells.targets.size()};
    cells.targets.resize(cells.targets.size() + metric.cells(), Projection::dropped);
  }
  std::vector<const std::vector<Metric>*> selected;
  for (const std::vector<Metric>& forms : forms_) {
    if (patterns.empty() || matches_any(patterns, forms[0].name)) selected.push_back(&forms);
  }

  std::vector<Metric> metrics;
  uint32_t target = 0;
  for (const std::vector<Metric>* forms : selected) {
    const auto found = by_name.find(forms->front().name);
    if (found == by_name.end()) {
      if (selected.size() > most_metrics_with_absent && !metrics.empty()) continue;
      target += static_cast<uint32_t>(metrics.emplace_back(forms->front()).cells());
      continue;
    }
    const auto& [own, first] = found->second;
    // A layout that came after the catalogue was read may have a form that it lacks.
    const auto form = find_form(*forms, *own);
    Metric& metric = metrics.emplace_back(form != forms->end() ? *form : *own);
    metric.length = std::max(metric.length, own->length);
    keeps_kinds = keeps_kinds && metric.is_counter() == own->is_counter() &&
                  analysis::is_averaged(metric) == analysis::is_averaged(*own) &&
                  analysis::counts_by_span(metric) == analysis::counts_by_span(*own);
    for (uint32_t i = 0; i < metric.cells(); ++i) {
      if (i < own->cells()) {
        cells.targets[first + i] = target + i;
      } else if (metric.type == Type::text) {
        cells.padding.emplace_back(target + i, target);
      }
    }
    target += static_cast<uint32_t>(metric.cells());
  }
  return metrics;
}

void Catalogue::add(const StoredLayout& stored) {
  const Schema& layout = *stored.layout;
  Merged& schema = schemas_[layout.name];
  schema.own.add(layout.metrics);
  schema.rows.add(layout.row_metrics);
  if (schema.row_name.empty() && layout.has_table()) schema.row_name = layout.row_name;
  schema.period = schema.period.joined(stored.period);
}

std::vector<analysis::SchemaSummary> Catalogue::summaries() const {
  std::vector<analysis::SchemaSummary> summaries;
  summaries.reserve(schemas_.size());
  for (const auto& [name, schema] : schemas_) {
    summaries.push_back({name, schema.own.first_forms(), schema.row_name, schema.rows.first_forms(),
                         schema.period.since, schema.period.until - 1ns});
  }
  return summaries;
}

Period Catalogue::period_of(const std::string& schema) const {
  const auto found = schemas_.find(schema);
  return found != schemas_.end() ? found->second.period : no_period;
}

Projection Catalogue::project(const SchemaPtr& layout, const analysis::Selection& selection) const {
  const Merged& merged = schemas_.at(layout->name);
  Projection projection{.layout = layout,
                        .rows = selection.rows,
                        .keeps_samples_without_rows = selection.rows.empty()};
  Schema schema{layout->name};
  schema.metrics = merged.own.project(layout->metrics, selection.metrics, projection.own,
                                      projection.keeps_kinds);
  schema.row_metrics = merged.rows.project(layout->row_metrics, selection.metrics, projection.row,
                                           projection.keeps_kinds);
  if (schema.has_table()) schema.row_name = merged.row_name;
  projection.schema = share_schema(schema);
  return projection;
}

}  // namespace tessera::history
