#include "core/host/board.hpp"

#include <bit>

#include "core/host/shared_memory.hpp"

namespace tessera::host {
namespace {

/// Copies the slot's job id. Empty if it has lapsed, or is being written this instant.
std::string_view job_of(const Slot& slot, Nanos now, char (&copy)[sizeof Slot::job_id]) {
  const uint32_t version = slot.job_version;
  if (version % 2 != 0 || now.count() > slot.job_valid_until) return {};
  size_t size = 0;
  while (size < sizeof copy - 1 && (copy[size] = slot.job_id[size]) != '\0') ++size;
  return slot.job_version == version ? std::string_view(copy, size) : std::string_view();
}

}  // namespace

Fd Board::create() {
  return make_shared_memory("tessera-board", sizeof(Memory));
}

Board::Board(int fd)
    : mapping_(fd, sizeof(Memory), PROT_READ | PROT_WRITE),
      memory_(static_cast<Memory*>(mapping_.get())) {}

void Board::clear(size_t index) const {
  memory_->job_namers[index / 64] &= ~(uint64_t{1} << index % 64);
  new (&slot(index)) Slot();
}

void Board::name_job(size_t index, std::string_view job_id, Nanos valid_until) const {
  Slot& own = slot(index);
  char copy[sizeof Slot::job_id];
  if (job_of(own, 0ns, copy) != job_id) {
    own.job_version |= 1;
    for (size_t i = 0; i < job_id.size(); ++i) own.job_id[i] = job_id[i];
    own.job_id[job_id.size()] = '\0';
    ++own.job_version;
  }
  own.job_valid_until = valid_until.count();
  memory_->job_namers[index / 64] |= uint64_t{1} << index % 64;
}

void Board::read_job(Nanos now, std::string& job_id) const {
  job_id.clear();
  for (size_t first = 0; first < slot_count; first += 64) {
    for (uint64_t namers = memory_->job_namers[first / 64]; namers != 0; namers &= namers - 1) {
      char copy[sizeof Slot::job_id];
      const Slot& namer = slot(first + std::countr_zero(namers));
      if (namer.node_is_shared && now.count() <= namer.job_valid_until) return job_id.clear();
      const std::string_view named = job_of(namer, now, copy);
      if (named.empty()) continue;
      if (!job_id.empty() && job_id != named) return job_id.clear();
      job_id = named;
    }
  }
}

}  // namespace tessera::host
