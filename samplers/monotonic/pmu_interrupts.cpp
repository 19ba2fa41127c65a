#include "samplers/monotonic/pmu_interrupts.hpp"

#include "samplers/common/cpu_list.hpp"
#include "samplers/common/scan.hpp"

namespace tessera::samplers {

void PmuInterrupts::update() {
  for (Cpu& cpu : cpus_) cpu.fresh = false;
  if (!offered_) return;
  const auto content = file_.try_read();
  offered_ = file_.error() != ENOENT && file_.error() != EACCES;
  if (!content || !read_columns(*content)) return;
  for (const Column& column : columns_) {
    if (static_cast<size_t>(column.cpu) >= cpus_.size()) cpus_.resize(column.cpu + 1);
    Cpu& cpu = cpus_[column.cpu];
    // A step of over half the range is a count that fell, and not one that wrapped.
    const uint32_t step = column.count - cpu.last.value_or(0);
    if (!cpu.last || step <= INT32_MAX) cpu.total += step;
    cpu.last = column.count;
    cpu.fresh = true;
  }
}

std::optional<uint64_t> PmuInterrupts::total(int cpu) const {
  const auto index = static_cast<size_t>(cpu);
  if (index >= cpus_.size() || !cpus_[index].fresh) return std::nullopt;
  return cpus_[index].total;
}

bool PmuInterrupts::read_columns(std::string_view content) {
  // Only online CPUs have a column.
  columns_.clear();
  for (std::string_view heading = trimmed(take_line(content)); !heading.empty();) {
    const std::string_view word = take_word(heading);
    const auto cpu = number_after<int>("CPU", word);
    if (!cpu || *cpu < 0 || *cpu > highest_cpu) return false;
    columns_.push_back({*cpu});
  }
  // x86 and POWER have one row. Arm has one for each core type, or for each core.
  bool found = false;
  while (!content.empty()) {
    std::string_view line = trimmed(take_line(content));
    if (take_until(line, ':') != "PMI" && !line.ends_with(" arm-pmu")) continue;
    if (!add_row(line)) return false;
    found = true;
  }
  offered_ = found || columns_.empty();
  return found;
}

/// False if the row does not match the heading, as when a CPU came or went during the read.
bool PmuInterrupts::add_row(std::string_view counts) {
  for (Column& column : columns_) {
    const auto count = take_number(counts);
    if (!count) return false;
    column.count += static_cast<uint32_t>(*count);
  }
  return !take_number(counts);
}

}  // namespace tessera::samplers
