#include "samplers/jobs/job_cgroup.hpp"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <climits>
#include <csignal>
#include <cstdio>

namespace tessera::samplers::jobs {
namespace {

constexpr std::string_view job_prefix = "job_";

/// An open cgroup.procs of v1 repeats its last list until nobody has read it for a second.
constexpr std::chrono::milliseconds list_expiry(1500);

bool is_in_cgroup_v1(const std::string& path) {
  struct statfs system{};
  return statfs(path.c_str(), &system) == 0 && system.f_type == CGROUP_SUPER_MAGIC;
}

/// "3385" from the process title "slurmstepd: [3385.batch]". Empty for any other title.
std::string_view job_in_title(std::string_view title) {
  constexpr std::string_view start = "slurmstepd: [";
  if (!title.starts_with(start)) return {};
  title.remove_prefix(start.size());
  const std::string_view id = title.substr(0, title.find_first_of(".] "));
  return to_number(id) ? id : std::string_view();
}

/// Reads only /etc/passwd, since getpwuid() may wait for a directory server and delay every
/// sampler.
std::string name_of_user(const std::string& passwd, uint64_t uid) {
  KernelFile file(passwd);
  std::string_view lines = file.try_read().value_or("");
  while (!lines.empty()) {
    std::string_view line = take_line(lines);
    const std::string_view name = take_until(line, ':');
    take_until(line, ':');
    if (!name.starts_with('#') && to_number(take_until(line, ':')) == uid) return std::string(name);
  }
  return "";
}

}  // namespace

bool is_job_directory(std::string_view name) {
  if (name.starts_with(job_prefix)) return to_number(name.substr(job_prefix.size())).has_value();
  return name.size() == 14 && name[0] == 's' &&
         name.find_first_not_of("0123456789ABCDEFGHJKMNPQRSTVWXYZ", 1) == std::string_view::npos;
}

JobCgroup::JobCgroup(Context context, std::string path, std::string_view name, Origin origin,
                     NodeKills& node_kills)
    : context_(context),
      path_(std::move(path)),
      origin_(std::move(origin)),
      id_(name),
      identified_(name.starts_with(job_prefix)),
      proc_(context.path("/proc/")),
      uid_(origin_.uid),
      reader_(make_usage_reader(context, origin_.hierarchy, path_, node_kills)),
      events_(path_ + "/cgroup.events"),
      lists_are_cached_(is_in_cgroup_v1(path_)) {
  if (identified_) id_.erase(0, job_prefix.size());
}

bool JobCgroup::identify() {
  if (identified_ || !has_processes()) return identified_;
  // A step's slurmstepd enters the cgroup first, so only the first process's title is read. Users
  // can set the titles of the others, and reading one waits for its process's memory lock. If the
  // title has no id, the SLUID serves as one.
  process_lists().any([&](CgroupTree& cgroup) {
    std::string_view pids = cgroup.file().text_unless_gone();
    identified_ = identified_ || !pids.empty();
    if (!cgroup.file().path().ends_with("/slurm/cgroup.procs")) return false;
    while (const auto pid = take_number(pids)) {
      KernelFile title(proc_ + std::to_string(*pid) + "/cmdline");
      const std::string_view id = job_in_title(title.try_read().value_or(""));
      if (id.empty()) continue;
      id_ = id;
      return true;
    }
    return false;
  });
  return identified_;
}

bool JobCgroup::has_processes() {
  if (origin_.hierarchy == Hierarchy::unified) {
    if (const auto populated = value_of(events_.text(), "populated")) return *populated != 0;
  }
  return lists_are_cached_ ? has_processes_in_v1() : find_process().has_value();
}

void JobCgroup::read(Usage& usage) {
  if (reader_) reader_->read(usage);
  if (usage[Column::uid]) return;
  if (!uid_) {
    uid_ = find_owner();
    if (!uid_) return;
    process_lists_.reset();
  }
  if (!user_) user_ = name_of_user(context_.path("/etc/passwd"), *uid_);
  usage[Column::uid] = uid_;
  usage.user = *user_;
}

CgroupTree& JobCgroup::process_lists() {
  return process_lists_ ? *process_lists_ : process_lists_.emplace(path_, "cgroup.procs");
}

std::optional<pid_t> JobCgroup::find_process() {
  std::optional<pid_t> pid;
  process_lists().any([&](CgroupTree& cgroup) {
    std::string_view pids = cgroup.file().text_unless_gone();
    pid = take_number<pid_t>(pids);
    return pid.has_value();
  });
  return pid;
}

/// The open process lists are cached by the kernel. Until they expire, the last answer is reused,
/// unless the process that was found has ended, or the cgroup is so new that a process is about to
/// enter.
bool JobCgroup::has_processes_in_v1() {
  const Clock::time_point now = Clock::now();
  if (last_search_ && now - *last_search_ < list_expiry) {
    const bool stands = live_process_ ? kill(*live_process_, 0) == 0 || errno == EPERM
                                      : now - first_seen_ > list_expiry;
    if (stands) return live_process_.has_value();
    process_lists_.reset();  // a newly opened list is current
  }
  live_process_ = find_process();
  last_search_ = Clock::now();
  return live_process_.has_value();
}

/// In v2, only the processes show the owner. Slurm's own run as root, and so does a task for its
/// first moments, so only a user other than root counts.
std::optional<uint64_t> JobCgroup::find_owner() {
  constexpr int most_tries_per_cgroup = 16;
  std::optional<uint64_t> owner;
  process_lists().any([&](CgroupTree& cgroup) {
    std::string_view pids = cgroup.file().text();
    for (int tries = 0; tries < most_tries_per_cgroup && !owner; ++tries) {
      const auto pid = take_number<pid_t>(pids);
      if (!pid) break;
      char path[PATH_MAX];
      snprintf(path, sizeof path, "%s%d", proc_.c_str(), *pid);
      struct stat process{};
      if (stat(path, &process) == 0 && process.st_uid != 0) owner = process.st_uid;
    }
    return owner.has_value();
  });
  return owner;
}

}  // namespace tessera::samplers::jobs
