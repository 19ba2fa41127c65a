#pragma once

#include <functional>
#include <vector>

#include "analysis/reader.hpp"

namespace tessera::history {

/// Says where the cells of a stored layout go in the samples that a reader gives.
struct Projection {
  static constexpr uint32_t dropped = UINT32_MAX;

  /// For each cell of a set's own values, or of a row.
  struct Cells {
    std::vector<uint32_t> targets;
    /// A text may be shorter than its target. Each pair is a further cell, and the text's first.
    std::vector<std::pair<uint32_t, uint32_t>> padding;
  };

  /// Keeps all as it is.
  static Projection whole(const SchemaPtr& layout);

  /// Of these labels, the indexes of those that are kept.
  std::vector<uint32_t> rows_among(const std::vector<std::string>& labels) const;
  bool drops_all_cells() const { return !schema->has_table() && schema->metrics.empty(); }
  /// Makes the padding present where its text is.
  void pad(Sample& sample) const;

  SchemaPtr layout;
  SchemaPtr schema;
  Cells own;
  Cells row;
  std::vector<std::string> rows;  ///< Patterns. None keeps every row.
  bool keeps_samples_without_rows = true;
  /// False if a later layout has corrected a metric's kind, so that its rollups do not fit.
  bool keeps_kinds = true;
};

/// What to decode of a node's samples.
struct Wanted {
  /// By the hash of a layout. Null for one whose samples are not wanted.
  std::function<const Projection*(int64_t layout)> projection;
  std::vector<std::string> sets;  ///< Patterns. None passes every set.
  /// Of a set with this interval.
  std::function<analysis::Period(Nanos interval)> period;

  bool has_set(const std::string& name) const;
};

}  // namespace tessera::history
