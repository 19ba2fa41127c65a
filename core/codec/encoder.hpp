#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/model/sample.hpp"

namespace tessera::codec {

/// Codes each sample against the one before it of the same set, and defines schemas, labels and
/// sets on first use. Samples of known sets allocate nothing, once `out` has grown.
class Encoder {
 public:
  void add(const Sample& sample, std::string& out);
  void add(const Loss& loss, std::string& out);

  /// Bytes spent so far on definitions and first samples: what starting anew would cost.
  size_t overhead() const { return overhead_; }

 private:
  size_t slot_for(const SetPtr& set, bool any_layout, std::string& out);
  void define(size_t id, const SetPtr& set, std::string& out);
  bool should_restart(const SetInfo& next) const;

  std::vector<Sample> slots_;  // each set's last sample
  std::unordered_map<const SetInfo*, size_t> by_declaration_;
  std::unordered_map<size_t, size_t> by_identity_;  // a clash of hashes only costs a redefinition
  std::unordered_set<size_t> names_;
  std::unordered_map<SchemaPtr, size_t> schemas_;
  std::unordered_map<LabelsPtr, size_t> labels_;
  std::vector<char> scratch_;
  size_t cells_ = 0;
  size_t definition_bytes_ = 0;
  size_t overhead_ = 0;
};

}  // namespace tessera::codec
