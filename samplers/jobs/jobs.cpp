#include <algorithm>
#include <span>
#include <tuple>

#include <tessera/sampler.hpp>

#include "samplers/common/table.hpp"
#include "samplers/jobs/slurm_layout.hpp"

namespace tessera::samplers::jobs {
namespace {

/// The cgroups that have the same job id.
using CgroupsOfJob = std::span<JobCgroup*>;

/// Orders cgroups by job id as a number, then by hierarchy.
bool comes_before(const JobCgroup* left, const JobCgroup* right) {
  const auto key = [](const JobCgroup* cgroup) {
    return std::tuple(cgroup->id().size(), std::string_view(cgroup->id()),
                      cgroup->origin().hierarchy);
  };
  return key(left) < key(right);
}

/// False if an earlier run of the job has left cgroups, or if it runs under several slurmd here.
bool are_one_job(CgroupsOfJob cgroups) {
  const auto clash = [](const JobCgroup* left, const JobCgroup* right) {
    const Origin& one = left->origin();
    const Origin& other = right->origin();
    return one.hierarchy == other.hierarchy || one.node != other.node ||
           (one.uid && other.uid && one.uid != other.uid);
  };
  return std::adjacent_find(cgroups.begin(), cgroups.end(), clash) == cgroups.end();
}

std::string mount_point(Context context) {
  const std::string mount = context.text("mount");
  if (!mount.starts_with('/')) throw BadOption("mount '" + mount + "' is not an absolute path");
  return context.path(mount);
}

class Jobs {
 public:
  static PluginInfo info() {
    return {.name = "jobs",
            .summary = "CPUs, CPU time, memory, I/O and pressure of each Slurm job, from cgroups",
            .options = {{"mount", OptionType::text, "Slurm's CgroupMountpoint", "/sys/fs/cgroup"},
                        {"node", OptionType::text,
                         "Slurm's name for the node, where a host runs several slurmd"}},
            .schemas = {schema(least_cpus_bytes)},
            .flags = TESSERA_NAMES_JOB};
  }

  explicit Jobs(Context context)
      : scan_{context, context.has("node") ? context.text("node") : "", NodeKills(context)},
        hierarchies_(find_hierarchies(mount_point(context))),
        set_(context) {}

  void sample() {
    scan_.node_kills.begin_round();
    scan_.cgroups.clear();
    scan_.complete = true;
    for (Branch& top : hierarchies_) top.collect(scan_);

    std::vector<JobCgroup*>& cgroups = scan_.cgroups;
    std::sort(cgroups.begin(), cgroups.end(), comes_before);
    running_.clear();
    for (auto first = cgroups.begin(); first != cgroups.end();) {
      const auto end = std::find_if(first, cgroups.end(), [&](const JobCgroup* cgroup) {
        return cgroup->id() != (*first)->id();
      });
      if (!scan_.attempt([&] { add_if_running({first, end}); })) scan_.complete = false;
      first = end;
    }
    publish();
  }

 private:
  struct Job {
    const std::string* id;
    Usage usage;
  };

  void add_if_running(CgroupsOfJob cgroups) {
    const auto is_empty = [](JobCgroup* cgroup) { return !cgroup->has_processes(); };
    if (!are_one_job(cgroups)) {
      cgroups = {cgroups.begin(), std::remove_if(cgroups.begin(), cgroups.end(), is_empty)};
    }
    if (std::all_of(cgroups.begin(), cgroups.end(), is_empty)) return;

    Job& job = running_.emplace_back(Job{&cgroups.front()->id()});
    if (are_one_job(cgroups)) {
      for (JobCgroup* cgroup : cgroups) scan_.attempt([&] { cgroup->read(job.usage); });
    } else if (clash_reported_ != *job.id) {
      clash_reported_ = *job.id;
      scan_.context.warn("job " + *job.id + " runs in several cgroups at once, so its values " +
                         "are absent; if this host runs several slurmd, set 'node'");
    }
  }

  void publish() {
    for (const Job& job : running_) make_room_for(job.usage.cpus);
    Rows::fill(set_, schema_, [&](Rows& rows) {
      for (const Job& job : running_) job.usage.put_into(rows.next(*job.id));
    });
    if (scan_.complete) set_.put(0, running_.size());
    const bool alone = scan_.complete && running_.size() == 1;
    const bool idle = scan_.complete && running_.empty();
    scan_.context.name_job(alone ? running_.front().id->c_str() : idle ? nullptr : "");
  }

  void make_room_for(std::string_view cpus) {
    uint32_t& room = schema_.row_metrics[static_cast<size_t>(Column::cpus)].length;
    if (cpus.size() <= room || cpus.size() > most_cpus_bytes) return;
    room = static_cast<uint32_t>(std::bit_ceil(cpus.size()));
    set_.retire();  // so that it is declared again
  }

  JobScan scan_;
  std::vector<Branch> hierarchies_;
  std::vector<Job> running_;
  std::string clash_reported_;
  Schema schema_ = schema(least_cpus_bytes);
  Set set_;
};

}  // namespace
}  // namespace tessera::samplers::jobs

TESSERA_SAMPLER(tessera::samplers::jobs::Jobs)
