#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "samplers/jobs/cgroup_files.hpp"
#include "samplers/jobs/usage.hpp"

namespace tessera::samplers::jobs {

/// What the directories above a job's cgroup say about it.
struct Origin {
  Hierarchy hierarchy;
  std::string node;             ///< Slurm's name for the node, where the path has it.
  std::optional<uint64_t> uid;  ///< Only v1 has it in the path.
};

/// Whether a directory is named as a job's: job_ID, or a SLUID such as sEKNKTV3WPV500.
bool is_job_directory(std::string_view name);

/// A job's directory in one hierarchy: whose it is, whether anything runs in it, and what that
/// uses. Its calls throw std::system_error if it exists but its processes cannot be listed.
class JobCgroup {
 public:
  JobCgroup(Context context, std::string path, std::string_view name, Origin origin,
            NodeKills& node_kills);

  /// Learns the job id of a directory that is named by SLUID, once it has a process. Returns
  /// false until then.
  bool identify();
  bool has_processes();
  /// Fills in this hierarchy's columns, and the owner unless `usage` has one.
  void read(Usage& usage);

  const std::string& id() const { return id_; }
  const Origin& origin() const { return origin_; }

 private:
  using Clock = std::chrono::steady_clock;

  CgroupTree& process_lists();
  std::optional<pid_t> find_process();
  bool has_processes_in_v1();
  std::optional<uint64_t> find_owner();

  Context context_;
  std::string path_;
  Origin origin_;
  std::string id_;
  bool identified_;
  std::string proc_;
  std::optional<uint64_t> uid_;
  std::optional<std::string> user_;  ///< Empty for a user whom /etc/passwd lacks.
  std::unique_ptr<UsageReader> reader_;
  CgroupFile events_;
  std::optional<CgroupTree> process_lists_;

  bool lists_are_cached_;
  Clock::time_point first_seen_ = Clock::now();
  std::optional<Clock::time_point> last_search_;
  std::optional<pid_t> live_process_;  ///< The process that the last search found.
};

}  // namespace tessera::samplers::jobs
