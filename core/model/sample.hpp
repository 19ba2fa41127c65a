#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <tessera/cells.hpp>

#include "core/base/clock.hpp"
#include "core/model/layout.hpp"

namespace tessera {

/// Who makes a set.
struct Producer {
  std::string name;
  /// Random at each start of a daemon: tells two nodes of one name apart. 0 for another monitor.
  uint64_t run = 0;
  std::optional<uint64_t> component_id;

  bool operator==(const Producer&) const = default;
};

/// One declaration of a set. When rows or keys change there is a new one, with the same epoch.
struct SetInfo {
  Producer producer;
  std::string name;
  uint64_t epoch = 0;
  Nanos interval{};
  SchemaPtr schema;
  LabelsPtr labels;

  size_t row_count() const { return labels->names.size(); }
  size_t first_cell_of_row(size_t row) const { return schema->own_cells + row * schema->row_cells; }
  size_t cell_count() const { return first_cell_of_row(row_count()); }
  bool operator==(const SetInfo&) const = default;
};
using SetPtr = std::shared_ptr<const SetInfo>;

/// Throws FormatError for a set that breaks a limit.
SetPtr make_set(SetInfo info);

/// A set's values at one moment. Its identity is (producer, set name, epoch, seq).
struct Sample {
  SetPtr set;
  uint64_t seq = 0;  ///< From 1.
  Nanos time{};
  Nanos duration{};
  std::string job_id;  ///< Empty when absent.
  /// The cells, then their presence bits. An absent cell is 0.
  std::vector<uint64_t> words;
  uint64_t app_id = 0;  ///< 0 when absent. Only samples from another monitor have one.

  /// Takes the layout of `new_set`, with every value absent.
  void reset(SetPtr new_set) {
    set = std::move(new_set);
    words.assign(set->cell_count() + presence_words(set->cell_count()), 0);
  }

  /// Makes all but the set as it is before the first sample.
  void clear() {
    seq = app_id = 0;
    time = duration = 0ns;
    job_id.clear();
    reset(set);
  }

  uint64_t* presence() { return words.data() + set->cell_count(); }
  const uint64_t* presence() const { return words.data() + set->cell_count(); }
  Cells cells() const { return {words.data(), presence()}; }

  /// For filling with tessera_put(). Valid until the next reset().
  tessera_set writable() { return {sizeof(tessera_set), words.data(), presence(), 0}; }
  /// Valid while the sample is unchanged.
  tessera_sample view() const;
};

/// Records that samples `first` to `last` of a set's epoch were dropped on their way.
struct Loss {
  SetPtr set;
  uint64_t first = 0;
  uint64_t last = 0;
};

}  // namespace tessera
