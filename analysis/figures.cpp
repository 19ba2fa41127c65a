#include "analysis/figures.hpp"

#include <algorithm>

#include "core/base/text.hpp"

namespace tessera::analysis {
namespace {

SchemaPtr with_known_counters(const SchemaPtr& shared) {
  Schema schema = *shared;
  for (const Figure& figure : figures()) {
    for (const Source& source : figure.sources) {
      if (!source.has_undeclared_counters || !source.reads(schema.name)) continue;
      for (auto* metrics : {&schema.metrics, &schema.row_metrics}) {
        for (Metric& metric : *metrics) {
          if (metric.type != Type::text && matches_any(source.metrics, metric.name))
            metric.kind = Kind::counter;
        }
      }
    }
  }
  return share_schema(schema);
}

}  // namespace

bool Source::reads(const std::string& schema) const {
  return matches_any(schemas, schema);
}

bool Figure::reads(const std::string& schema) const {
  return std::any_of(sources.begin(), sources.end(),
                     [&](const Source& source) { return source.reads(schema); });
}

Parts Figure::parts_of(const Sample& rates) const {
  Parts all;
  for (const Source& source : sources) {
    if (!source.reads(rates.set->schema->name)) continue;
    for (Part& part : source.parts(rates)) all.push_back(std::move(part));
  }
  return all;
}

const Figure& figure_named(std::string_view name) {
  for (const Figure& figure : figures()) {
    if (figure.name == name) return figure;
  }
  throw std::out_of_range("there is no figure " + std::string(name));
}

bool CounterMarker::changes(const SchemaPtr& schema) {
  SchemaPtr& marked = schemas_[schema];
  if (!marked) marked = with_known_counters(schema);
  return marked != schema;
}

void CounterMarker::mark(Sample& sample) {
  if (!changes(sample.set->schema)) return;
  SetInfo set = *sample.set;
  set.schema = schemas_[set.schema];
  sample.set = make_set(std::move(set));
}

}  // namespace tessera::analysis
