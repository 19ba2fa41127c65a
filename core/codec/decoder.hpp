#pragma once

#include <vector>

#include "core/base/bytes.hpp"
#include "core/codec/records.hpp"
#include "core/model/sample.hpp"

namespace tessera::codec {

/// A sample, a loss, or neither at the end of the input. Valid until the next one is read.
struct Entry {
  const Sample* sample = nullptr;
  const Loss* loss = nullptr;
  EncodedRecord encoded;  ///< Of a sample. It points into the input.

  explicit operator bool() const { return sample != nullptr || loss != nullptr; }
};

/// Reads what an Encoder wrote, and trusts none of it. After a FormatError it is of no more use.
class Decoder {
 public:
  explicit Decoder(Limits limits = peer_limits) : limits_(limits) {}

  /// Takes records off `input` up to and including the next entry.
  Entry next(ByteReader& input);

 private:
  struct Slot {
    Sample last;
    uint64_t samples_read = 0;
  };

  std::string_view read_definition(ByteReader& input);
  void read_set(ByteReader& input);
  Entry read_sample(uint8_t flags, ByteReader& input);
  const Loss& read_loss(ByteReader& input);

  Limits limits_;
  std::vector<SchemaPtr> schemas_;
  std::vector<LabelsPtr> labels_;
  std::vector<Slot> sets_;
  Loss loss_;
  size_t cells_ = 0;
  size_t definition_bytes_ = 0;
};

}  // namespace tessera::codec
