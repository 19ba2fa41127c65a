#pragma once

#include <array>
#include <string>
#include <tuple>
#include <vector>

#include "core/base/clock.hpp"

namespace tessera::analysis {

/// The rules that need no configuration. tessera-alerts(7) describes each.
inline constexpr std::array builtin_rules = {
    "node_silent",     "store_failing",  "disk_filling", "samples_lost", "clock_wrong",
    "memory_errors",   "link_down",      "link_slowed",  "gpu_lost",     "gpu_throttled",
    "powerpmu_failed", "gemini_stalled", "gpus_idle"};

/// One rule's finding about one thing. It is packed for the state file and for partners.
struct Alert {
  using Key = std::tuple<std::string, std::string, std::string>;
  Key key() const { return {node, rule, subject}; }
  bool is_about_job() const { return node.empty(); }

  std::string node;  ///< Empty for an alert about a job.
  std::string rule;
  std::string subject;  ///< What on the node, such as a port. It may be empty.
  std::string set;      ///< Whose samples end it. Empty if the daemon's own state does.
  std::string severity;
  std::string message;
  std::string job_id;
  std::string job_nodes;  ///< A host list, for an alert about a job.
  int64_t baseline = 0;   ///< What its rule must remember over a restart.
  Nanos since{};          ///< By the wall clock.
  /// Alerts that begin together share these two, which name their group from then on.
  std::string group_nodes;
  std::string group_subject;
  bool has_ended = false;  ///< Only partners are told of such, so that they repeat no end.
};

/// What people are told: that alerts of one rule have begun, are going on, or have ended.
struct Notice {
  const Alert& first() const { return alerts.front(); }
  /// As an event's kind.
  std::string kind() const;
  std::string severity() const { return has_ended ? "info" : first().severity; }
  /// A host list.
  std::string nodes() const;
  std::string message() const;
  /// Empty unless all have the same.
  std::string job_id() const;

  std::vector<Alert> alerts;
  bool has_ended = false;
  bool is_forgotten = false;  ///< They have ended only because their nodes were forgotten.
  bool is_unwatched = false;  ///< Of node_silent: it has ended, but the nodes are not back.
};

}  // namespace tessera::analysis
