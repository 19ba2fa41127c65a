#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/codec/records.hpp"
#include "core/model/sample.hpp"

namespace tessera::codec {

/// Codes each sample against the one before it of the same set, and defines schemas, labels and
/// sets on first use. Samples of known sets allocate nothing, once `out` has grown.
class Encoder {
 public:
  /// `limits` are those of the stream's reader.
  explicit Encoder(Limits limits = peer_limits) : limits_(limits) {}

  /// With the `encoded` record that a Decoder gave, that record is copied if its predecessor was,
  /// and the set's values are not kept here.
  void add(const Sample& sample, std::string& out, const EncodedRecord& encoded = {});
  void add(const Loss& loss, std::string& out);

  /// Bytes spent so far on definitions and first samples: what starting anew would cost.
  size_t overhead() const { return overhead_; }

 private:
  struct Slot {
    SetPtr set;
    std::unique_ptr<Sample> last;  // unless it came with an encoded record
    uint64_t last_ordinal = 0;     // if it did
    bool has_sample = false;
  };

  /// Codes `sample` against `previous`, and brings that up to date.
  void code(size_t id, const Sample& sample, Sample& previous, std::string& out);
  size_t slot_for(const SetPtr& set, bool any_layout, std::string& out);
  void define(size_t id, const SetPtr& set, std::string& out);
  bool should_restart(const SetInfo& next) const;

  Limits limits_;
  std::vector<Slot> slots_;
  size_t last_id_ = 0;
  std::unordered_map<const SetInfo*, size_t> by_declaration_;
  std::unordered_map<size_t, size_t> by_identity_;  // a clash of hashes only costs a redefinition
  std::unordered_set<size_t> names_;
  std::unordered_map<SchemaPtr, size_t> schemas_;
  std::unordered_map<LabelsPtr, size_t> labels_;
  std::unique_ptr<char[]> scratch_;
  size_t scratch_size_ = 0;
  Sample blank_;
  size_t cells_ = 0;
  size_t definition_bytes_ = 0;
  size_t overhead_ = 0;
};

}  // namespace tessera::codec
