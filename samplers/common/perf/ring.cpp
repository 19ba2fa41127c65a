#include "samplers/common/perf/ring.hpp"

#include <algorithm>
#include <bit>

namespace tessera::samplers::perf {

Ring::Ring(const Event& event, size_t least_bytes) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t bytes = std::bit_ceil(std::max(least_bytes, page));
  try {
    // The mapping is writable, so that the kernel obeys data_tail and never overwrites unread
    // records.
    mapping_ = Mapping(event.fd(), page + bytes, PROT_READ | PROT_WRITE);
  } catch (const std::system_error& error) {
    if (error.code().value() != EPERM) throw;
    throw Unavailable(
        "cannot map a perf ring buffer: too much locked memory; raise "
        "kernel.perf_event_mlock_kb, or run with CAP_IPC_LOCK");
  }
  data_ = {static_cast<const std::byte*>(mapping_.get()) + page, bytes};
  joined_.resize(std::min<size_t>(bytes, UINT16_MAX));
}

std::optional<Record> Ring::next(uint64_t& tail, uint64_t head) {
  // Records are multiples of 8 bytes long, so a header never wraps.
  perf_event_header header{};
  const uint64_t unread = head - tail;
  if (unread < sizeof header || unread > data_.size() || tail % 8 != 0) return std::nullopt;
  std::memcpy(&header, &data_[tail % data_.size()], sizeof header);
  if (header.size < sizeof header || header.size > unread) return std::nullopt;

  const auto to_end = data_.subspan((tail + sizeof header) % data_.size());
  const size_t length = header.size - sizeof header;
  tail += header.size;
  if (length <= to_end.size()) return Record(header, to_end.first(length));
  std::memcpy(joined_.data(), to_end.data(), to_end.size());
  std::memcpy(joined_.data() + to_end.size(), data_.data(), length - to_end.size());
  return Record(header, std::span(joined_).first(length));
}

}  // namespace tessera::samplers::perf
