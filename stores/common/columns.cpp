#include "stores/common/columns.hpp"

#include <algorithm>
#include <map>
#include <stdexcept>

#include <tessera/cells.hpp>

namespace tessera::stores {
namespace {

template <class Enum>
Enum named(std::string_view name, Enum last, const std::string& source) {
  for (uint8_t code = 0; code <= static_cast<uint8_t>(last); ++code) {
    if (name == name_of(Enum{code})) return Enum{code};
  }
  throw std::runtime_error(source + " has the unknown type or kind '" + std::string(name) + "'");
}

/// The column that a field would get in a table of its own.
StoredColumn ideal_column(const Field& field, int64_t element) {
  StoredColumn column{field.name, *field.metric};
  if (field.metric->is_array()) {
    column.element = element;
    column.metric.length = 0;
  }
  return column;
}

ColumnPlan match(const std::vector<Field>& fields, const std::vector<StoredColumn>& columns) {
  using Key = std::pair<std::string, std::optional<int64_t>>;
  std::multimap<Key, const StoredColumn*> stored;
  for (const StoredColumn& column : columns) {
    stored.emplace(Key(column.metric.name, column.element), &column);
  }
  ColumnPlan plan;
  int64_t element = 0;
  for (size_t i = 0; i < fields.size(); ++i) {
    element = i > 0 && fields[i].metric == fields[i - 1].metric ? element + 1 : 0;
    const StoredColumn wanted = ideal_column(fields[i], element);
    const auto [first, last] = stored.equal_range({wanted.metric.name, wanted.element});
    const auto found = std::find_if(first, last, [&](const auto& entry) {
      return can_share_column(entry.second->metric, wanted.metric);
    });
    if (found == last) {
      plan.added.push_back(i);
      plan.columns.push_back(wanted);
    } else {
      plan.columns.push_back(merged(*found->second, wanted.metric));
      if (plan.columns.back() != *found->second) plan.changes.push_back(plan.columns.back());
    }
  }
  return plan;
}

/// Exact names are given out first, so that no made-up name takes one away.
void name_added_columns(ColumnPlan& plan, const ColumnNaming& naming) {
  std::vector<std::string*> inexact;
  for (const size_t index : plan.added) {
    std::string& name = plan.columns[index].name;
    const std::string legal = naming.legalise ? naming.legalise(name) : name;
    if (legal != name || !naming.claim(name)) inexact.push_back(&name);
    name = legal;
  }
  for (std::string* name : inexact) *name = first_name(*name, naming.claim);
}

}  // namespace

StoredColumn merged(StoredColumn column, const Metric& metric) {
  // A later layout corrects the kind, unless it is from a peer that knows no kinds. Such a peer
  // gives gauges without help.
  const bool is_guess = metric.kind == Kind::gauge && metric.help.empty() &&
                        (metric.unit.empty() || !column.metric.help.empty());
  if (!is_guess && column.metric.kind != metric.kind) {
    column.metric.kind = metric.kind;
    if (!metric.help.empty()) column.metric.help = metric.help;
  }
  if (column.metric.type != metric.type) column.metric.type = widened(metric.type);
  column.metric.length = std::max(column.metric.length, metric.length);
  if (column.metric.unit.empty()) column.metric.unit = metric.unit;
  if (column.metric.help.empty()) column.metric.help = metric.help;
  return column;
}

Type type_named(std::string_view name, const std::string& source) {
  return named(name, Type::f32, source);
}

Kind kind_named(std::string_view name, const std::string& source) {
  return named(name, Kind::constant, source);
}

size_t count_fields(const std::vector<Metric>& metrics) {
  size_t fields = 0;
  for (const Metric& metric : metrics) fields += metric.is_array() ? metric.length : 1;
  return fields;
}

std::string first_name(const std::string& name, const NameTest& accepts) {
  std::string candidate = name;
  for (int n = 2; !accepts(candidate); ++n) candidate = name + "_" + std::to_string(n);
  return candidate;
}

ColumnPlan plan_columns(const std::vector<Metric>& metrics, const std::vector<StoredColumn>& stored,
                        const ColumnNaming& naming) {
  ColumnPlan plan = match(fields_of(metrics), stored);
  name_added_columns(plan, naming);
  for (const size_t index : plan.added) plan.changes.push_back(plan.columns[index]);
  return plan;
}

}  // namespace tessera::stores
