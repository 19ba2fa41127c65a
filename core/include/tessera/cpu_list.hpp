// Lists of CPUs or NUMA nodes as the kernel writes them, such as "0-3,8".
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include <tessera/text.hpp>

namespace tessera {

/// Eight times the kernel's largest NR_CPUS. It bounds the work that a damaged list can cause.
constexpr int highest_cpu = 65'535;

/// Calls visit(first, last) for each range, without allocating. Stops and returns false at a
/// malformed one. A blank list is valid, and empty.
template <class Visit>
bool for_each_cpu_range(std::string_view list, Visit visit) {
  list = trimmed(list);
  if (list.ends_with(',')) return false;
  while (!list.empty()) {
    std::string_view range = take_until(list, ',');
    const bool single = range.find('-') == std::string_view::npos;
    const auto first = to_number<int>(trimmed(take_until(range, '-')));
    const auto last = single ? first : to_number<int>(trimmed(range));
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

}  // namespace tessera
