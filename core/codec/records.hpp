// The stream of records that journal segments and connections both carry (docs/protocol.md).
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tessera::codec {

enum Record : uint8_t {
  schema_record = 1,
  labels_record = 2,
  set_record = 3,
  loss_record = 4,
  restart_record = 5,
  sample_record = 0x80,  // with SampleFlags in the low bits
};

enum SampleFlags : uint8_t {
  seq_follows = 1,
  job_follows = 2,
  presence_follows = 4,
  app_follows = 8,
  whole = 16,  // coded against nothing
  all_sample_flags = 31,
};

/// A sample's record as a Decoder read it, which an Encoder can mostly copy into its own stream.
struct EncodedRecord {
  uint8_t flags = 0;
  std::string_view fields;  ///< All after the set id.
  uint64_t ordinal = 0;  ///< Among the samples of its declaration, from 1. 0 if there is no record.
};

/// Taken off a cell's change before it is coded, so that one byte holds -16 to 111: the commonest
/// change of all is a CPU's hundred jiffies a second.
constexpr uint64_t change_bias = 48;

/// How much a stream may make its reader remember.
struct Limits {
  size_t sets;
  size_t cells;
  size_t definition_bytes;
};

constexpr Limits peer_limits{1'000'000, size_t{1} << 27, size_t{256} << 20};
constexpr Limits journal_limits{4'000'000, size_t{1} << 29, size_t{1} << 30};

/// Keeps sums and differences of sequence numbers and times clear of overflow.
constexpr uint64_t max_seq = uint64_t{1} << 62;
constexpr uint64_t max_time_ns = uint64_t{1} << 62;

}  // namespace tessera::codec
