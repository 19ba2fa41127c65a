// The set job_gpus: which job holds which GPU, and what it has used of it.
#pragma once

#include <map>
#include <span>

#include <tessera/sampler.hpp>

#include "samplers/common/gpu_job_cgroups.hpp"

namespace tessera::samplers {

class JobGpus {
 public:
  static Schema schema();
  /// A sampler's own options, and those that this needs.
  static std::vector<Option> with_options(std::vector<Option> options);

  explicit JobGpus(Context context);

  /// Begins a round. Returns whether there are jobs. Without any, publish() needs no readings.
  bool find_jobs();

  /// Ends the round. `numbered_alone` is false if Slurm's numbers may cover other GPUs than these.
  void publish(std::span<const GpuState> gpus, bool numbered_alone = true);

  /// Whether, as of the last publish(), one job is charged for all that this GPU does.
  bool is_charged(const GpuState& gpu) const { return !gpu.partitioned && count_holders(gpu) == 1; }

 private:
  /// A job's hold on a GPU.
  struct Row {
    std::string job;
    std::string address;
    ino_t cgroup = 0;

    // These describe this round.
    std::string_view source;  ///< Empty until the hold is confirmed.
    const GpuJobCgroup* holder = nullptr;
    const GpuState* gpu = nullptr;

    std::optional<int64_t> start_us;
    std::optional<uint64_t> busy_ns;
    std::optional<uint64_t> energy;
    std::optional<uint64_t> last_energy;  ///< The GPU's total.
    bool was_alone = false;
    bool was_only_used = false;  ///< Nothing but its processes showed the hold.
  };

  struct Process {
    KernelFile cgroups;
    std::string job_name;  ///< As GpuJobCgroup::name(); empty outside jobs.
    bool listed = false;
  };

  void follow_processes(std::span<const GpuState> gpus);
  bool is_of(const GpuProcess& process, const GpuJobCgroup& cgroup) const;
  void find_holders(const GpuState& gpu, size_t index);
  Row* find_row(const GpuJobCgroup& cgroup, const GpuState& gpu);
  void confirm(GpuJobCgroup& cgroup, const GpuState& gpu, std::string_view source);
  size_t count_holders(const GpuState& gpu) const;
  void advance(Row& row, bool alone, int64_t elapsed_ns, int64_t now_us) const;
  std::optional<uint64_t> memory_of(const Row& row, bool alone) const;
  void declare();

  WarningLog warnings_;
  JobNames names_;
  GpuJobCgroups cgroups_;
  Context context_;
  GpuOrder order_;
  std::map<pid_t, Process> processes_;
  std::vector<Row> rows_;
  bool rows_changed_ = true;
  bool found_all_ = true;
  int64_t last_round_ns_ = 0;
  int64_t last_round_us_ = 0;  ///< By the wall clock.
  Set set_;
};

}  // namespace tessera::samplers
