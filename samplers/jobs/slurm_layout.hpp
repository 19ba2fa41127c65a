// Where Slurm keeps its jobs' cgroups, below the mount point:
//
//   v2   NAME.slice / [NODE_]slurmstepd.scope / job_ID or SLUID
//   v1   CONTROLLER / slurm[_NODE] / uid_UID / job_ID
#pragma once

#include <string>
#include <vector>

#include "samplers/jobs/cgroup_files.hpp"
#include "samplers/jobs/job_cgroup.hpp"

namespace tessera::samplers::jobs {

/// One pass over the hierarchies: what it needs, and what it finds.
struct JobScan {
  /// Runs `action`. If it cannot read something, this logs the cause and returns false.
  template <class Action>
  bool attempt(Action action) {
    try {
      action();
      return true;
    } catch (const std::system_error& error) {
      context.warn(error.what());
      return false;
    }
  }

  Context context;
  std::string only_node;  ///< Empty for all.
  NodeKills node_kills;
  std::vector<JobCgroup*> cgroups;
  bool complete = true;  ///< False if a running job may have been missed.
};

/// A directory on the way from the top of a hierarchy to the jobs.
class Branch {
 public:
  Branch(const std::string& path, Origin origin, int depth = 0)
      : origin_(std::move(origin)), depth_(depth), branches_(path), jobs_(path) {}

  /// Adds the job cgroups below this directory to the scan.
  void collect(JobScan& scan) {
    const auto step = [&] { depth_ == 2 ? collect_jobs(scan) : collect_branches(scan); };
    if (!scan.attempt(step)) scan.complete = false;
  }

 private:
  /// What a directory's name says.
  struct Step {
    std::string_view node;
    std::optional<uint64_t> uid;
  };

  /// Returns nothing for a name that does not lead to jobs.
  std::optional<Step> parse(std::string_view name) const {
    if (origin_.hierarchy == Hierarchy::unified) {
      constexpr std::string_view scope = "_slurmstepd.scope";
      if (depth_ == 0) return name.ends_with(".slice") ? std::optional(Step{}) : std::nullopt;
      if (name == scope.substr(1)) return Step{};
      if (name.ends_with(scope)) return Step{name.substr(0, name.size() - scope.size())};
      return std::nullopt;
    }
    const std::string_view first_word = take_until(name, '_');
    if (depth_ == 0) return first_word == "slurm" ? std::optional(Step{name}) : std::nullopt;
    const auto uid = to_number(name);
    return first_word == "uid" && uid ? std::optional(Step{origin_.node, uid}) : std::nullopt;
  }

  void collect_branches(JobScan& scan) {
    const auto wanted = [&](std::string_view name) {
      const auto step = parse(name);
      const std::string& only = scan.only_node;
      return step && (only.empty() || step->node.empty() || step->node == only);
    };
    const auto make = [&](const std::string& path, const auto& entry) {
      const Step step = *parse(entry.name);
      return std::make_unique<Branch>(
          path, Origin{origin_.hierarchy, std::string(step.node), step.uid}, depth_ + 1);
    };
    for (const auto& entry : branches_.refresh(wanted, make)) entry.child->collect(scan);
  }

  void collect_jobs(JobScan& scan) {
    const auto make = [&](const std::string& path, const auto& entry) {
      return std::make_unique<JobCgroup>(scan.context, path, entry.name, origin_, scan.node_kills);
    };
    for (const auto& entry : jobs_.refresh(is_job_directory, make)) {
      const auto add = [&] {
        if (entry.child->identify()) scan.cgroups.push_back(entry.child.get());
      };
      if (!scan.attempt(add)) scan.complete = false;
    }
  }

  Origin origin_;
  int depth_;
  Subdirectories<Branch> branches_;
  Subdirectories<JobCgroup> jobs_;
};

/// The tops of the hierarchies under `mount`. Throws Unavailable if it has none.
inline std::vector<Branch> find_hierarchies(const std::string& mount) {
  const auto exists = [&](const char* name) {
    return access((mount + "/" + name).c_str(), F_OK) == 0;
  };
  std::vector<Branch> tops;
  if (exists("cgroup.controllers") || exists("system.slice")) {
    tops.emplace_back(mount, Origin{Hierarchy::unified});
    return tops;
  }
  // Each is watched even if it is missing now: older Slurm mounts controllers when it needs them.
  bool any_mounted = false;
  const auto add = [&](const char* name, Hierarchy hierarchy) {
    tops.emplace_back(mount + "/" + name, Origin{hierarchy});
    any_mounted = any_mounted || exists(name);
  };
  add("unified", Hierarchy::unified);
  add("freezer", Hierarchy::freezer);
  add(exists("cpu,cpuacct") ? "cpu,cpuacct" : "cpuacct", Hierarchy::cpuacct);
  add("cpuset", Hierarchy::cpuset);
  add("memory", Hierarchy::memory);
  if (!any_mounted) {
    throw Unavailable("no cgroup file system is at " + mount + "; mount one, or set 'mount'");
  }
  return tops;
}

}  // namespace tessera::samplers::jobs
