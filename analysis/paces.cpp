#include "analysis/paces.hpp"

#include <algorithm>

namespace tessera::analysis {

void Paces::add(std::string_view node, std::string_view set, Nanos time) {
  auto sets = by_node_and_set_.find(node);
  if (sets == by_node_and_set_.end()) sets = by_node_and_set_.emplace(node, ByName<Pace>()).first;
  const auto found = sets->second.find(set);
  if (found == sets->second.end()) {
    sets->second.emplace(set, Pace{time, time});
    return;
  }
  Pace& pace = found->second;
  const Nanos wait = std::max(time - pace.last, pace.first - time);
  if (wait > 0ns)
    pace = {std::min(pace.first, time), std::max(pace.last, time), std::min(pace.shortest, wait)};
}

void Paces::add_nodes_to(std::set<std::string>& nodes) const {
  for (const auto& [node, sets] : by_node_and_set_) nodes.insert(node);
}

std::vector<std::string> Paces::unknown_among(const std::set<std::string>& nodes) const {
  const auto is_known = [](const auto& entry) { return entry.second.is_known(); };
  std::vector<std::string> unknown;
  for (const std::string& node : nodes) {
    const auto sets = by_node_and_set_.find(node);
    if (sets == by_node_and_set_.end() || !std::ranges::all_of(sets->second, is_known))
      unknown.push_back(node);
  }
  return unknown;
}

Paces::Slow Paces::slower_than(Nanos interval) const {
  Slow slow;
  for (const auto& [node, sets] : by_node_and_set_) {
    Nanos longest{};
    for (const auto& [name, pace] : sets) {
      if (pace.is_known()) longest = std::max(longest, pace.shortest);
    }
    if (longest <= interval) continue;
    slow.nodes.push_back(node);
    slow.longest = std::max(slow.longest, longest);
  }
  return slow;
}

}  // namespace tessera::analysis
