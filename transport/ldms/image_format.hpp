// An LDMS set's image: its metadata, and then one or more slots, each of a header, values and a
// heap. All of it is little-endian, and nothing is reliably aligned.
#pragma once

#include <cstddef>
#include <cstdint>

#include <tessera/schema.hpp>

#include "core/base/bytes.hpp"

namespace tessera::ldms::image {

/// Offsets in the metadata.
namespace head {
constexpr size_t producer_size = 64;
constexpr size_t generation = 64;
constexpr size_t version = 72;
constexpr size_t byte_order = 76;
constexpr size_t metric_count = 80;
constexpr size_t metadata_size = 84;
constexpr size_t slot_size = 88;
constexpr size_t uid = 92;
constexpr size_t gid = 96;
constexpr size_t perm = 100;
constexpr size_t slots = 104;
constexpr size_t heap_size = 108;
constexpr size_t descriptor_offsets = 140;  // then the instance and the schema, counted
}  // namespace head

namespace descriptor {
constexpr size_t value_offset = 8;
constexpr size_t count = 12;
constexpr size_t code = 24;
constexpr size_t flags = 25;
constexpr size_t text_size = 26;
constexpr size_t text = 27;  // the name and the unit, each with a NUL
enum Flags : uint8_t { in_data = 1, in_metadata = 2, of_record = 4 };
}  // namespace descriptor

namespace slot {
constexpr size_t time = 0;  // seconds and microseconds
constexpr size_t duration = 8;
constexpr size_t state = 16;
constexpr size_t own_offset = 20;
constexpr size_t generation = 24;
constexpr size_t size = 32;
constexpr size_t metadata_generation = 40;
constexpr size_t newest = 48;
constexpr size_t heap_size = 64;
constexpr size_t header_size = 96;
enum State : uint8_t { never_sampled = 0, being_written = 1, consistent = 2 };
}  // namespace slot

/// A Tessera daemon that also forwards a set puts each sample's identity between the values and
/// the heap. No descriptor points there, so stock readers pass it on unseen.
namespace identity {
constexpr std::string_view mark = "TESSERA\x01";
constexpr size_t epoch = 8;
constexpr size_t seq = 16;
constexpr size_t is_whole = 24;  // 0 if the image has zeros in place of something
constexpr size_t size = 32;
}  // namespace identity

/// The value of a list, whose entries lie in the heap.
namespace list {
constexpr size_t first = 0;
constexpr size_t last = 4;
constexpr size_t count = 8;
constexpr size_t size = 16;
}  // namespace list

namespace entry {
constexpr size_t next = 0;
constexpr size_t previous = 4;
constexpr size_t code_and_count = 8;  // a byte, and three
constexpr size_t value = 12;
}  // namespace entry

namespace record_type {
constexpr size_t member_count = 8;
constexpr size_t instance_size = 12;
constexpr size_t descriptor_offsets = 16;
}  // namespace record_type

namespace record {
constexpr size_t own_offset = 8;  // in the slot
constexpr size_t type_index = 12;
constexpr size_t values = 16;
}  // namespace record

namespace record_array {
constexpr size_t instance_size = 0;
constexpr size_t type_index = 4;
constexpr size_t count = 8;
constexpr size_t instances = 12;
}  // namespace record_array

enum Code : uint8_t {
  character = 1,
  last_scalar = 11,  // each has an array, whose code is this much higher
  string = 12,
  last_array = 22,
  list_code = 23,
  record_type_code = 25,
  record_code = 26,
  record_array_code = 27,
  timestamp = 28,
};

struct Scalar {
  Type type;
  uint8_t bytes;
};

/// By code, from 1.
constexpr Scalar scalars[] = {{Type::text, 1}, {Type::u8, 1},  {Type::s8, 1},  {Type::u16, 2},
                              {Type::s16, 2},  {Type::u32, 4}, {Type::s32, 4}, {Type::u64, 8},
                              {Type::s64, 8},  {Type::f32, 4}, {Type::f64, 8}};

/// For a code up to last_array.
constexpr Scalar scalar_of(uint8_t code) {
  return scalars[(code - 1) % last_scalar];
}

constexpr uint8_t code_of(const Metric& metric) {
  uint8_t code = 1;
  while (scalar_of(code).type != metric.type) ++code;
  return metric.length > 0 ? code + last_scalar : code;
}

/// Parts of an image lie on multiples of 8 bytes.
constexpr size_t rounded(size_t size, size_t unit = 8) {
  return round_up(size, unit);
}

constexpr size_t max_schema_bytes = 221;  // what a count of one byte leaves room for

}  // namespace tessera::ldms::image
