#include "analysis/fleet.hpp"

#include <algorithm>

#include "analysis/values.hpp"

namespace tessera::analysis {
namespace {

constexpr const char* fact_names[] = {"version", "config", "site_key"};

}  // namespace

void Fleet::add(const Sample& sample, bool is_stale) {
  const SetInfo& set = *sample.set;
  if (set.schema->name == "tessera_daemon") {
    Node& node = nodes_[set.producer.name];
    node.is_stale = is_stale;
    for (const char* name : fact_names) node.facts[name] = text_of(sample, {}, name);
  }
  // A daemon without samplers does not send this set, so an earlier one's may be left.
  if (set.schema->name != "tessera_samplers" || is_stale) return;
  for (size_t row = 0; row < set.row_count(); ++row) {
    if (number_of(sample, row, "ok") == 0)
      nodes_[set.producer.name].failing.insert(set.labels->names[row]);
  }
}

std::vector<Fleet::Group> Fleet::groups() const {
  std::vector<Group> all;
  const auto add_aspect = [&](const char* aspect, const auto& values_of) {
    std::map<std::string, std::vector<std::string>> by_value;
    for (const auto& [name, node] : nodes_) {
      for (const std::string& value : values_of(node)) by_value[value].push_back(name);
    }
    const ptrdiff_t first = std::ssize(all);
    for (auto& [value, names] : by_value) all.push_back({aspect, value, std::move(names)});
    std::stable_sort(all.begin() + first, all.end(), [](const Group& one, const Group& other) {
      return one.nodes.size() > other.nodes.size();
    });
  };
  for (const char* name : fact_names) {
    add_aspect(name, [&](const Node& node) {
      return std::set{node.facts.contains(name) ? node.facts.at(name) : ""};
    });
  }
  add_aspect("failing", [](const Node& node) { return node.failing; });
  add_aspect("stale", [](const Node& node) {
    return node.is_stale ? std::set<std::string>{""} : std::set<std::string>();
  });
  return all;
}

}  // namespace tessera::analysis
