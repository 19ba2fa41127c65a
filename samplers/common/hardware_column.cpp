#include "samplers/common/hardware_column.hpp"

#include <set>

namespace tessera::samplers {
namespace {

constexpr uint32_t most_bytes = 64;

std::string joined(const std::set<std::string>& names) {
  std::string list;
  for (const std::string& name : names) {
    const std::string next = list.empty() ? name : "," + name;
    if (list.size() + next.size() > most_bytes) break;
    list += next;
  }
  return list;
}

}  // namespace

Metric HardwareColumn::metric() {
  return text("hardware", most_bytes, "The hardware devices that carry this traffic, or none");
}

void HardwareColumn::put(const Set& set, MetricIndex column, bool rows_changed, size_t used_rows) {
  if (std::exchange(used_rows_, used_rows) != used_rows || rows_changed) values_.clear();
  const std::vector<std::string>& labels = set.labels();
  for (size_t row = 0; row < labels.size(); ++row) {
    if (row == values_.size()) values_.push_back(hardware_under(labels[row]));
    set.row(row).put(column, values_[row]);
  }
}

std::optional<std::string> HardwareColumn::hardware_under(const std::string& device) const {
  std::set<std::string> hardware;
  std::set<std::string> visited;
  for (std::vector<std::string> pending = {device}; !pending.empty();) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    if (!visited.insert(name).second) continue;
    const std::optional<DeviceLinks> links = read_links_(directory_, name);
    if (!links) return std::nullopt;
    if (links->is_hardware) hardware.insert(name);
    pending.insert(pending.end(), links->carriers.begin(), links->carriers.end());
  }
  return hardware.empty() ? "none" : joined(hardware);
}

}  // namespace tessera::samplers
