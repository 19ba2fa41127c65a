#pragma once

#include <map>

#include "stores/history/layouts.hpp"
#include "stores/history/projection.hpp"

namespace tessera::history {

/// Merges the layouts of each schema, by the rules by which the SQL stores share columns.
class Catalogue {
 public:
  /// Takes the layouts oldest first.
  void add(const StoredLayout& stored);

  std::vector<analysis::SchemaSummary> summaries() const;
  /// Empty for a schema that has no samples.
  Period period_of(const std::string& schema) const;
  bool has(const std::string& schema) const { return schemas_.contains(schema); }

  /// To a layout with every selected metric of the schema.
  Projection project(const SchemaPtr& layout, const analysis::Selection& selection) const;

 private:
  /// Where layouts disagree on a metric's type or unit, it has several forms.
  class Metrics {
   public:
    void add(const std::vector<Metric>& metrics);
    std::vector<Metric> first_forms() const;
    /// Fills in where the stored metrics go among those that it returns.
    std::vector<Metric> project(const std::vector<Metric>& stored,
                                const std::vector<std::string>& patterns, Projection::Cells& cells,
                                bool& keeps_kinds) const;

   private:
    std::vector<std::vector<Metric>> forms_;
    std::map<std::string, size_t> indexes_;
  };
  struct Merged {
    Metrics own;
    Metrics rows;
    std::string row_name;
    Period period = no_period;
  };

  std::map<std::string, Merged> schemas_;
};

}  // namespace tessera::history
