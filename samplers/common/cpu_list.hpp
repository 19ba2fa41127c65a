// The kernel's lists of CPUs or NUMA nodes, such as "0-3,8".
#pragma once

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "samplers/common/kernel_file.hpp"
#include "samplers/common/scan.hpp"

namespace tessera::samplers {

/// Eight times the kernel's largest NR_CPUS. It bounds the work that a damaged list can cause.
constexpr int highest_cpu = 65'535;

/// Calls visit(first, last) for each range, without allocating. Stops and returns false at a
/// malformed one. A blank list is valid, and empty.
template <class Visit>
bool for_each_cpu_range(std::string_view list, Visit visit) {
  list = trimmed(list);
  if (list.ends_with(',')) return false;
  while (!list.empty()) {
    std::string_view range = trimmed(take_until(list, ','));
    const bool single = range.find('-') == std::string_view::npos;
    const auto first = to_number<int>(take_until(range, '-'));
    const auto last = single ? first : to_number<int>(range);
    if (!first || !last || *first > *last || *last > highest_cpu) return false;
    visit(*first, *last);
  }
  return true;
}

/// How many CPUs the list names, or nothing if it is malformed. Does not allocate.
inline std::optional<size_t> count_cpus(std::string_view list) {
  size_t count = 0;
  if (!for_each_cpu_range(list, [&](int first, int last) { count += last - first + 1; })) return {};
  return count;
}

/// The CPUs in rising order, each once, or nothing if the list is malformed.
inline std::optional<std::vector<int>> parse_cpu_list(std::string_view list) {
  std::vector<std::pair<int, int>> ranges;
  if (!for_each_cpu_range(list, [&](int first, int last) { ranges.emplace_back(first, last); })) {
    return std::nullopt;
  }
  std::sort(ranges.begin(), ranges.end());
  std::vector<int> cpus;
  for (const auto& [first, last] : ranges) {
    const int start = cpus.empty() ? first : std::max(first, cpus.back() + 1);
    for (int cpu = start; cpu <= last; ++cpu) cpus.push_back(cpu);
  }
  return cpus;
}

/// The label of a CPU's row.
inline std::string cpu_label(int cpu) {
  return "cpu" + std::to_string(cpu);
}

constexpr std::string_view online_cpus_file = "/sys/devices/system/cpu/online";

/// Follows a file that holds a CPU list. It is empty until the first refresh().
class CpuListFile {
 public:
  explicit CpuListFile(std::string path) : file_(std::move(path)) {}

  /// Reads the file again, and returns whether it has changed. Allocates only then.
  bool refresh() {
    const std::string_view text = file_.read();
    if (text == text_) return false;
    auto parsed = parse_cpu_list(text);
    if (!parsed) throw std::runtime_error(file_.path() + " does not hold a list of CPUs");
    cpus_ = std::move(*parsed);
    text_ = text;
    return true;
  }

  const std::vector<int>& cpus() const { return cpus_; }
  bool contains(int cpu) const { return std::binary_search(cpus_.begin(), cpus_.end(), cpu); }
  const std::string& path() const { return file_.path(); }

 private:
  KernelFile file_;
  std::string text_;
  std::vector<int> cpus_;
};

}  // namespace tessera::samplers
