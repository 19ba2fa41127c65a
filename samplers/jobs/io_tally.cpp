#include "samplers/jobs/io_tally.hpp"

#include <algorithm>

#include "samplers/common/scan.hpp"
#include "samplers/jobs/block_stack.hpp"

namespace tessera::samplers::jobs {
namespace {

constexpr std::string_view key_names[] = {"rbytes", "wbytes", "rios", "wios"};

bool is_device_number(std::string_view word) {
  return to_number(take_until(word, ':')) && to_number(word);
}

}  // namespace

IoTally::Counts IoTally::update(std::string_view lines) {
  for (auto& [number, device] : devices_) {
    device.line.reset();
    device.has_upper = false;
    device.shared = true;
  }
  while (!lines.empty()) {
    if (!parse(take_line(lines))) return {};
  }
  const auto is_new = [](const auto& entry) { return entry.second.is_new(); };
  if (std::any_of(devices_.begin(), devices_.end(), is_new)) find_lower_devices();
  for (auto& [number, device] : devices_) device.advance();

  Counts sums = {0, 0, 0, 0};
  for (auto& [number, device] : devices_) {
    device.update_own();
    for (size_t key = 0; key < key_count; ++key) {
      std::optional<uint64_t>& sum = sums[key];
      const bool unknown = device.line && !(*device.line)[key];
      if (sum && (unknown || __builtin_add_overflow(*sum, device.own[key], &*sum))) sum.reset();
    }
  }
  return sums;
}

/// A line is like "8:0 rbytes=1 wbytes=2". Before its first request, a device has no counts, or
/// only a controller's own, such as "cost.usage=0". Some kernels then leave out the line's end too,
/// as in "7:5 7:4 rbytes=1".
bool IoTally::parse(std::string_view line) {
  // This stands for a path of an NVMe namespace, whose requests count at the namespace too.
  constexpr std::string_view hidden = "(unknown)";
  std::string_view number;
  std::optional<Counts> counts;
  for (std::string_view word = take_word(line); !word.empty(); word = take_word(line)) {
    if (word == hidden || is_device_number(word)) {
      number = word;
      continue;
    }
    if (number.empty()) return false;
    const auto* name = std::find(key_names, std::end(key_names), take_until(word, '='));
    if (name == std::end(key_names)) continue;
    if (!counts) counts.emplace();
    (*counts)[name - key_names] = to_number(word);
  }
  if (counts && number != hidden) device(number).line = counts;
  return true;
}

IoTally::Device& IoTally::device(std::string_view number) {
  const auto known = devices_.find(number);
  return known != devices_.end() ? known->second : devices_[std::string(number)];
}

/// Every device is looked up again, since the new one may be a disk that a volume has grown onto.
void IoTally::find_lower_devices() {
  for (auto& [number, upper] : devices_) {
    if (!upper.line) continue;
    upper.lower.clear();
    for (const LowerDevice& lower : devices_under(context_, number)) {
      upper.lower.push_back({&device(lower.number), lower.shared});
    }
  }
}

bool IoTally::Device::is_new() const {
  if (!line || !last) return line.has_value();
  for (size_t key = 0; key < key_count; ++key) {
    if ((*line)[key].value_or(UINT64_MAX) < (*last)[key]) return true;
  }
  return false;
}

void IoTally::Device::advance() {
  if (!line) return last.reset();
  Numbers counts = is_new() ? Numbers{} : last.value_or(Numbers{});
  for (size_t key = 0; key < key_count; ++key) {
    const uint64_t growth = (*line)[key].value_or(counts[key]) - counts[key];
    counts[key] += growth;
    total[key] += growth;
    for (const Lower& below : lower) below.device->passed[key] += growth;
  }
  last = counts;
  for (const Lower& below : lower) {
    below.device->has_upper = true;
    below.device->shared = below.device->shared && below.shared;
  }
}

void IoTally::Device::update_own() {
  const auto surplus = [&](Key key) { return total[key] - std::min(total[key], passed[key]); };
  for (const auto& [bytes, requests] : {std::pair(rbytes, rios), std::pair(wbytes, wios)}) {
    // Requests can be split on their way down, so only bytes show that some were made directly.
    const bool direct = !has_upper || (shared && surplus(bytes) > own[bytes]);
    for (const Key key : {bytes, requests}) {
      if (direct) {
        own[key] = std::max(own[key], surplus(key));
      } else {
        passed[key] = std::max(passed[key], total[key] - own[key]);
      }
    }
  }
}

}  // namespace tessera::samplers::jobs
