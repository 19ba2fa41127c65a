#include "samplers/common/gpu_jobs.hpp"

#include <algorithm>
#include <tuple>

#include "samplers/common/clock.hpp"

namespace tessera::samplers {
namespace {

enum class Column : uint8_t {
  job,
  device,
  source,
  start_time,
  busy_time,
  energy,
  memory_used,
  memory_total
};

constexpr std::string_view by_processes = "processes";

GpuOrder order_named(const std::string& name) {
  if (name == "auto") return GpuOrder::either;
  return name == "pci" ? GpuOrder::pci : GpuOrder::minor;
}

}  // namespace

Schema JobGpus::schema() {
  return {"job_gpus",
          {},
          "job_gpu",
          {text("job", 64, "The job's id"),
           text("device", 16, "The GPU's label in the sampler's own set"),
           text("source", 16, "What shows that the job holds it: cgroup, prolog or processes"),
           constant("start_time", "microseconds", "When busy_time and energy were 0, since 1970"),
           counter("busy_time", "microseconds", "Utilisation times time; absent if it is shared"),
           counter("energy", "microjoules", "Energy that the GPU used; absent if it is shared"),
           gauge("memory_used", "bytes", "Device memory that the job has allocated"),
           gauge("memory_total", "bytes", "Device memory; absent in MIG mode")}};
}

std::vector<Option> JobGpus::with_options(std::vector<Option> options) {
  options.push_back({"mount", OptionType::text, "Where the jobs' cgroups are", "/sys/fs/cgroup"});
  options.push_back({"slurm_order", OptionType::text,
                     "How Slurm numbers GPUs for the prolog: by PCI address or by device file",
                     "auto", "auto|pci|minor"});
  return options;
}

JobGpus::JobGpus(Context context)
    : warnings_(context),
      names_(context),
      cgroups_(context, warnings_, names_),
      context_(context),
      order_(order_named(context.text("slurm_order"))),
      set_(context, "job_gpus") {}

bool JobGpus::find_jobs() {
  try {
    cgroups_.refresh();
    found_all_ = true;
  } catch (const std::system_error& error) {
    context_.warn(std::string(error.what()) + "; the jobs' GPUs are unknown");
    found_all_ = false;
  }
  return found_all_ && !cgroups_.all().empty();
}

void JobGpus::publish(std::span<const GpuState> gpus, bool numbered_alone) {
  if (!found_all_) {
    rows_.clear();
    rows_changed_ = true;
    return set_.skip();
  }
  // Once there is a scheduler the set stays, with no rows if need be. One that stopped would look
  // stale for a day, and still show its last job.
  if (!cgroups_.found_scheduler()) return;

  const bool is_open = order_ == GpuOrder::either && !numbered_alone;
  for (auto& [path, cgroup] : cgroups_.all())
    cgroup.refresh(names_, gpus, is_open ? GpuOrder::none : order_);
  follow_processes(cgroups_.all().empty() ? gpus.first(0) : gpus);
  for (Row& row : rows_) {
    row.source = {};
    row.gpu = nullptr;
  }
  for (size_t index = 0; index < gpus.size(); ++index) find_holders(gpus[index], index);
  const size_t ended = std::erase_if(rows_, [](const Row& row) { return row.source.empty(); });
  if (ended > 0 || rows_changed_) declare();

  const int64_t now_ns = raw_clock_ns();
  const int64_t now_us = clock_ns(CLOCK_REALTIME) / 1000;
  for (size_t index = 0; index < rows_.size(); ++index) {
    Row& row = rows_[index];
    const bool alone = is_charged(*row.gpu);
    advance(row, alone, now_ns - last_round_ns_, now_us);
    const Values values = set_.row(index);
    values.put(Column::job, row.job);
    values.put(Column::device, row.gpu->label);
    values.put(Column::source, row.source);
    values.put(Column::start_time, row.start_us);
    if (row.busy_ns) values.put(Column::busy_time, *row.busy_ns / 1000);
    values.put(Column::energy, row.energy);
    values.put(Column::memory_used, memory_of(row, alone));
    if (!row.gpu->partitioned) values.put(Column::memory_total, row.gpu->memory_total);
  }
  last_round_ns_ = now_ns;
  last_round_us_ = now_us;
}

/// A process's cgroups are read in each round, since it can be moved, and its id can be reused.
void JobGpus::follow_processes(std::span<const GpuState> gpus) {
  for (auto& [pid, process] : processes_) process.listed = false;
  for (const GpuState& gpu : gpus) {
    for (const GpuProcess& user : gpu.processes) {
      auto entry = processes_.find(user.pid);
      if (entry == processes_.end()) {
        const std::string path = context_.path("/proc/" + std::to_string(user.pid) + "/cgroup");
        entry = processes_.emplace(user.pid, Process{KernelFile(path)}).first;
      }
      Process& process = entry->second;
      if (std::exchange(process.listed, true)) continue;
      process.job_name.clear();
      std::string_view lines = process.cgroups.poll().value_or("");
      while (!lines.empty() && process.job_name.empty()) {
        std::string_view line = take_line(lines);  // "NUMBER:CONTROLLERS:PATH"
        take_until(line, ':');
        take_until(line, ':');
        if (const auto place = names_.place_of(line)) process.job_name = place->id;
      }
    }
  }
  std::erase_if(processes_, [](const auto& entry) { return !entry.second.listed; });
}

bool JobGpus::is_of(const GpuProcess& process, const GpuJobCgroup& cgroup) const {
  return processes_.at(process.pid).job_name == cgroup.name();
}

void JobGpus::find_holders(const GpuState& gpu, size_t index) {
  if (gpu.address.empty()) return;
  for (auto& entry : cgroups_.all()) {
    GpuJobCgroup& cgroup = entry.second;
    const auto is_the_jobs = [&](const GpuProcess& process) { return is_of(process, cgroup); };
    if (cgroup.by_rules(gpu) == Grant::held) {
      confirm(cgroup, gpu, "cgroup");
    } else if (cgroup.by_prolog(index) == Grant::held) {
      confirm(cgroup, gpu, "prolog");
    } else if (std::any_of(gpu.processes.begin(), gpu.processes.end(), is_the_jobs)) {
      confirm(cgroup, gpu, by_processes);
    }
  }
  if (count_holders(gpu) > 0) return;
  // Where the scheduler says nothing, a job keeps a GPU that it has used until another takes it.
  for (auto& [path, cgroup] : cgroups_.all()) {
    const Row* row = find_row(cgroup, gpu);
    if (row != nullptr && row->was_only_used && row->cgroup == cgroup.inode() &&
        cgroup.by_rules(gpu) == Grant::unknown && cgroup.by_prolog(index) == Grant::unknown) {
      confirm(cgroup, gpu, by_processes);
    }
  }
}

JobGpus::Row* JobGpus::find_row(const GpuJobCgroup& cgroup, const GpuState& gpu) {
  const auto found = std::find_if(rows_.begin(), rows_.end(), [&](const Row& row) {
    return row.job == cgroup.id() && row.address == gpu.address;
  });
  return found != rows_.end() ? &*found : nullptr;
}

void JobGpus::confirm(GpuJobCgroup& cgroup, const GpuState& gpu, std::string_view source) {
  Row* row = find_row(cgroup, gpu);
  // In v1 a job has a cgroup in each hierarchy, and the first stands for it.
  if ((row != nullptr && !row->source.empty()) || !cgroup.has_processes()) return;
  if (row == nullptr) {
    row = &rows_.emplace_back();
    rows_changed_ = true;
  }
  if (row->cgroup != cgroup.inode()) *row = {cgroup.id(), gpu.address, cgroup.inode()};
  row->source = source;
  row->was_only_used = source == by_processes;
  row->holder = &cgroup;
  row->gpu = &gpu;
}

size_t JobGpus::count_holders(const GpuState& gpu) const {
  return std::count_if(rows_.begin(), rows_.end(), [&](const Row& row) { return row.gpu == &gpu; });
}

/// A counter is present only if it covers all the time since start_time. So whenever one is lost or
/// regained, both start anew from the last round, and time that was not measured is never idle.
void JobGpus::advance(Row& row, bool alone, int64_t elapsed_ns, int64_t now_us) const {
  const GpuState& gpu = *row.gpu;
  const bool was_alone = std::exchange(row.was_alone, alone);
  const auto last_energy = std::exchange(row.last_energy, gpu.energy);
  if (!row.start_us) {
    row.start_us = now_us;
    if (alone && gpu.busy) row.busy_ns = 0;
    if (alone && gpu.energy) row.energy = 0;
    return;
  }
  const bool has_busy = alone && was_alone && gpu.busy;
  const bool has_energy = alone && was_alone && last_energy && gpu.energy >= last_energy;
  if (has_busy != row.busy_ns.has_value() || has_energy != row.energy.has_value()) {
    row.start_us = last_round_us_;
    row.busy_ns.reset();
    row.energy.reset();
  }
  if (has_busy) {
    const auto step = static_cast<uint64_t>(*gpu.busy * static_cast<double>(elapsed_ns));
    row.busy_ns = row.busy_ns.value_or(0) + step;
  }
  if (has_energy) row.energy = row.energy.value_or(0) + (*gpu.energy - *last_energy);
}

std::optional<uint64_t> JobGpus::memory_of(const Row& row, bool alone) const {
  const GpuState& gpu = *row.gpu;
  if (alone && gpu.memory_used) return gpu.memory_used;
  if (!gpu.lists_all_processes) return std::nullopt;
  // A GPU that has no memory of its own has no figure either.
  std::optional<uint64_t> sum = gpu.memory_total ? std::optional<uint64_t>(0) : std::nullopt;
  for (const GpuProcess& process : gpu.processes) {
    if (!is_of(process, *row.holder)) continue;
    if (!process.memory) return std::nullopt;
    sum = sum.value_or(0) + *process.memory;
  }
  // Memory that processes share is counted for each.
  return sum ? std::optional(std::min(*sum, gpu.memory_total.value_or(UINT64_MAX))) : sum;
}

void JobGpus::declare() {
  const auto key = [](const Row& row) {
    return std::tuple(row.job.size(), std::string_view(row.job), std::string_view(row.address));
  };
  std::sort(rows_.begin(), rows_.end(),
            [&](const Row& left, const Row& right) { return key(left) < key(right); });
  std::vector<std::string> labels;
  labels.reserve(rows_.size());
  for (const Row& row : rows_) labels.push_back(row.job + "/" + row.address);
  set_.declare(schema(), std::move(labels));
  rows_changed_ = false;
}

}  // namespace tessera::samplers
