// The part of a set's definition that is its own, as opposed to its shared schema and labels.
#pragma once

#include "core/base/bytes.hpp"
#include "core/model/sample.hpp"

namespace tessera::codec {

inline void put_identity(std::string& out, const SetInfo& set) {
  put_string(out, set.producer.name);
  put_word(out, set.producer.run);
  out += static_cast<char>(set.producer.component_id ? 1 : 0);
  if (set.producer.component_id) put_varint(out, *set.producer.component_id);
  put_string(out, set.name);
  put_word(out, set.epoch);
  put_varint(out, set.interval.count());
}

inline SetInfo read_identity(ByteReader& reader) {
  SetInfo set;
  set.producer.name = reader.string();
  set.producer.run = reader.word<uint64_t>();
  if (reader.byte() != 0) set.producer.component_id = reader.varint();
  set.name = reader.string();
  set.epoch = reader.word<uint64_t>();
  set.interval = Nanos(reader.varint());
  return set;
}

}  // namespace tessera::codec
