#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace tessera::samplers {

/// Two names for a row: one that is the same on every node and boot, and one that no other has.
struct RowName {
  std::string stable;
  std::string unique;
};

/// Each row's stable name, or its unique one if the stable one is empty or shared.
inline std::vector<std::string> distinct_labels(const std::vector<RowName>& names) {
  std::vector<std::string> labels;
  labels.reserve(names.size());
  for (const RowName& name : names) {
    const auto holders = std::count_if(names.begin(), names.end(), [&](const RowName& other) {
      return other.stable == name.stable || (&other != &name && other.unique == name.stable);
    });
    labels.push_back(holders == 1 && !name.stable.empty() ? name.stable : name.unique);
  }
  return labels;
}

}  // namespace tessera::samplers
