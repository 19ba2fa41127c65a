// The ring buffer into which the kernel writes a sampling event's records.
#pragma once

#include <cstring>
#include <optional>
#include <span>
#include <vector>

#include "samplers/common/perf/event.hpp"

namespace tessera::samplers::perf {

/// A record, whose fields are taken in their order.
class Record {
 public:
  Record(perf_event_header header, std::span<const std::byte> body)
      : header_(header), rest_(body) {}

  uint32_t type() const { return header_.type; }
  uint16_t misc() const { return header_.misc; }

  /// The next field, or nothing if the record ends before it does.
  template <class Field = uint64_t>
  std::optional<Field> take() {
    const std::byte* start = rest_.data();
    if (!skip(sizeof(Field))) return std::nullopt;
    Field field;
    std::memcpy(&field, start, sizeof field);
    return field;
  }

  bool skip(size_t bytes) {
    const bool fits = bytes <= rest_.size();
    rest_ = rest_.subspan(fits ? bytes : rest_.size());
    return fits;
  }

  std::span<const std::byte> rest() const { return rest_; }

 private:
  perf_event_header header_;
  std::span<const std::byte> rest_;
};

class Ring {
 public:
  /// Maps at least `least_bytes` of records, rounded up to a power of two of pages. Throws
  /// Unavailable if that passes the limit on locked memory. The mapping keeps the event alive.
  Ring(const Event& event, size_t least_bytes);

  size_t capacity() const { return data_.size(); }

  /// Calls visit(Record) for each record written so far, and frees its space. A record is valid
  /// only during its call. Does not allocate. Returns false if the ring was damaged, and what was
  /// left in it has been dropped.
  template <class Visit>
  bool drain(Visit visit) {
    const uint64_t head = __atomic_load_n(&control().data_head, __ATOMIC_ACQUIRE);
    uint64_t tail = control().data_tail;
    while (const auto record = next(tail, head)) visit(*record);
    __atomic_store_n(&control().data_tail, head, __ATOMIC_RELEASE);
    return tail == head;
  }

 private:
  perf_event_mmap_page& control() { return *static_cast<perf_event_mmap_page*>(mapping_.get()); }
  std::optional<Record> next(uint64_t& tail, uint64_t head);

  Mapping mapping_;
  std::span<const std::byte> data_;
  std::vector<std::byte> joined_;  ///< For a record that wraps round the end.
};

}  // namespace tessera::samplers::perf
