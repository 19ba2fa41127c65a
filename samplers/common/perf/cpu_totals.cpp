#include "samplers/common/perf/cpu_totals.hpp"

#include <algorithm>

namespace tessera::samplers::perf {

using Status = GroupReading::Status;

bool CpuTotals::Tally::advance(uint64_t reading) {
  const uint64_t previous = std::exchange(baseline, reading);
  if (reading < previous) {
    exact = false;
    return false;
  }
  total += reading - previous;
  pending += reading - previous;
  return true;
}

void CpuTotals::Tally::end_interval() {
  increase = exact ? std::optional(pending) : std::nullopt;
  pending = 0;
  exact = true;
}

CpuTotals::CpuTotals(int cpu, const std::vector<perf_event_attr>& events)
    : cpu_(cpu), events_(events), group_(Target::on_cpu(cpu)), counts_(events.size()) {
  // Members must start with their leader. A lone event starts at once, because enabling it after
  // its CPU had gone would make it look alive.
  events_.at(0).disabled = events_.size() > 1 ? 1 : 0;
}

int CpuTotals::open() {
  if (!group_.empty()) return 0;
  int error = 0;
  for (size_t i = 0; i < events_.size() && error == 0; ++i) {
    refused_event_ = i;
    error = group_.add(events_[i]);
  }
  if (error == 0 && events_[0].disabled != 0 && !group_.leader().enable()) error = errno;
  if (error != 0) {
    group_.close();
    interrupted_ = true;
    return error;
  }
  for (Tally& count : counts_) count.baseline = 0;
  enabled_.baseline = 0;
  running_.baseline = 0;
  last_read_ = Clock::now();
  ++openings_;
  return 0;
}

void CpuTotals::close() {
  if (group_.empty()) return;
  collect();
  discard();
}

int CpuTotals::update(bool wanted) {
  const bool was_open = !group_.empty();
  if (!wanted) {
    close();
  } else if (was_open) {
    check();
  }
  interrupted_ = interrupted_ || !was_open;
  const int error = wanted ? open() : 0;
  end_interval();
  return error;
}

std::optional<uint64_t> CpuTotals::total(size_t event) const {
  return coverage_ > 0 ? std::optional(counts_.at(event).total) : std::nullopt;
}

std::optional<uint64_t> CpuTotals::increase(size_t event) const {
  return coverage_ > 0 ? counts_.at(event).increase : std::nullopt;
}

std::optional<uint64_t> CpuTotals::level(size_t event) const {
  return coverage_ > 0 ? counts_.at(event).level : std::nullopt;
}

/// Reads the group, and adds whatever it still gives.
Status CpuTotals::collect() {
  const GroupReading reading = group_.read();
  last_read_ = Clock::now();
  if (reading.values.empty()) return reading.status;
  enabled_.advance(reading.enabled_ns);
  running_.advance(reading.running_ns);
  for (size_t i = 0; i < counts_.size(); ++i) {
    const auto value = i < reading.values.size() ? reading.values[i] : group_.member(i).count();
    counts_[i].level = value;
    if (!value) {
      counts_[i].exact = false;
    } else if (!counts_[i].advance(*value)) {
      ++retrogrades_;
    }
  }
  return reading.status;
}

/// Collects the counts, and discards a group that will not count again.
void CpuTotals::check() {
  const Clock::time_point read_before = last_read_;
  const uint64_t enabled_before = enabled_.total;
  const Status status = collect();
  if (status == Status::no_counter) {
    note_gap();
    starved_ = true;
    // Only enabling takes the group out of the error state. The next read shows whether it fitted.
    group_.leader().enable();
    return;
  }
  // A group that was starved may have lost its CPU meanwhile, and enabling it hides that.
  if (status != Status::ok || starved_) return discard();

  // A lone event that died in this interval can still be read, but its time enabled falls short. A
  // second read shows whether it is dead. That interrupts the CPU again, so it is made only when
  // the time is short.
  const auto elapsed = last_read_ - read_before;
  const std::chrono::nanoseconds enabled(enabled_.total - enabled_before);
  const auto slack = std::chrono::milliseconds(1) + elapsed / 1000;
  const auto shortfall = elapsed - enabled;
  if (shortfall > (enabled.count() == 0 ? Clock::duration() : slack) && has_frozen()) discard();
}

bool CpuTotals::has_frozen() {
  const uint64_t before = enabled_.total;
  return collect() != Status::ok || enabled_.total == before;
}

void CpuTotals::discard() {
  note_gap();
  starved_ = false;
  group_.close();
}

void CpuTotals::note_gap() {
  if (!starved_) ++gaps_;
  interrupted_ = true;
}

void CpuTotals::end_interval() {
  const Clock::time_point now = Clock::now();
  const std::chrono::nanoseconds elapsed = now - std::exchange(interval_start_, now);
  const uint64_t span = std::exchange(interrupted_, false) ? elapsed.count() : enabled_.pending;
  const auto running = static_cast<double>(running_.pending);
  coverage_ = running == 0 ? 0 : running / std::max(running, static_cast<double>(span));
  for (Tally& count : counts_) count.end_interval();
  enabled_.end_interval();
  running_.end_interval();
}

}  // namespace tessera::samplers::perf
