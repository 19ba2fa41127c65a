#include "analysis/alerts/alert.hpp"

#include <algorithm>
#include <set>

#include "core/base/format.hpp"
#include "core/base/text.hpp"
#include "core/config/host_names.hpp"

namespace tessera::analysis {

std::string Notice::kind() const {
  if (!has_ended) return first().rule;
  if (first().rule != "node_silent" || is_unwatched) return first().rule + "_ended";
  return is_forgotten ? "node_forgotten" : "node_back";
}

std::string Notice::nodes() const {
  if (first().node.empty()) return first().job_nodes;
  std::vector<std::string> names;
  names.reserve(alerts.size());
  for (const Alert& alert : alerts) names.push_back(alert.node);
  return compress_hosts(names);
}

std::string Notice::message() const {
  constexpr size_t most_told = 3;
  std::set<std::string_view> nodes;
  for (const Alert& alert : alerts) nodes.insert(alert.node);
  if (first().rule == "node_silent" && (has_ended || nodes.size() > 1)) {
    const char* state = is_forgotten   ? "forgotten"
                        : is_unwatched ? "no longer watched"
                        : has_ended    ? "no longer silent"
                                       : "silent";
    return nodes.size() > 1 ? fmt::format("{} nodes are {}", nodes.size(), state)
                            : fmt::format("the node is {}", state);
  }
  std::vector<std::string> pieces;
  for (const Alert& alert : alerts) {
    if (pieces.size() == most_told) break;
    pieces.push_back(nodes.size() > 1 ? alert.node + ": " + alert.message : alert.message);
  }
  if (alerts.size() > most_told)
    pieces.push_back(fmt::format("and {} more", alerts.size() - most_told));
  return (is_forgotten ? "forgotten: " : has_ended ? "no longer so: " : "") + join(pieces, "; ");
}

std::string Notice::job_id() const {
  const auto has_it = [&](const Alert& alert) { return alert.job_id == first().job_id; };
  return std::ranges::all_of(alerts, has_it) ? first().job_id : "";
}

}  // namespace tessera::analysis
