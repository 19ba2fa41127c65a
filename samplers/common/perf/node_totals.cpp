#include "samplers/common/perf/node_totals.hpp"

#include <map>

#include "samplers/common/perf/pmu.hpp"

namespace tessera::samplers::perf {
namespace {

/// Hybrid x86 has a PMU for each core type (cpu_core, cpu_atom), and a generic event must name the
/// right one in the upper half of its config. On Arm, the kernel chooses by the CPU.
std::map<int, uint32_t> hybrid_types(Context context) {
  std::map<int, uint32_t> types;
  for (const std::string& name : Pmu::names(context)) {
    const auto pmu = name.starts_with("cpu_") ? Pmu::find(context, name) : std::nullopt;
    if (!pmu) continue;
    for (const int cpu : pmu->cpus().value_or(std::vector<int>())) types[cpu] = pmu->type();
  }
  return types;
}

std::vector<perf_event_attr> for_core_type(std::vector<perf_event_attr> events, uint64_t type) {
  for (perf_event_attr& event : events) {
    const bool generic = event.type == PERF_TYPE_HARDWARE || event.type == PERF_TYPE_HW_CACHE;
    if (generic) event.config |= type << 32;
  }
  return events;
}

bool precedes(const CpuTotals& totals, int cpu) {
  return totals.cpu() < cpu;
}

}  // namespace

NodeTotals::NodeTotals(Context context, const CpuListFile& online, Plan plan)
    : context_(context), online_(&online), plan_(std::move(plan)) {
  if (plan_.cpus_file) pmu_cpus_.emplace(*plan_.cpus_file);
  if (!add_new_cpus()) {
    throw Unavailable("cannot open " + plan_.names.at(0) +
                      ": none of the CPUs to count it on is online; bring one online");
  }
  bool any_open = false;
  for (CpuTotals& cpu : cpus_) {
    const int error = cpu.open();
    any_open = any_open || error == 0;
    const bool all_refused = !any_open && &cpu == &cpus_.back();
    if (all_refused || error == EMFILE) throw_open_failure(context_, describe(cpu), error);
  }
}

bool NodeTotals::update() {
  const bool added = add_new_cpus();
  bool refused = false;
  for (CpuTotals& cpu : cpus_) {
    const int error = cpu.update(!paused_ && wants(cpu.cpu()));
    // ENODEV means that the CPU went offline after the list was read.
    if (error == 0 || error == ENODEV) continue;
    refused = true;
    if (!std::exchange(warned_, true)) context_.warn(open_failure(context_, describe(cpu), error));
  }
  warned_ = refused;
  return added;
}

void NodeTotals::pause() {
  paused_ = true;
  for (CpuTotals& cpu : cpus_) cpu.close();
}

void NodeTotals::resume() {
  paused_ = false;
  // If this fails on a CPU, the next update tries again and reports the failure.
  for (CpuTotals& cpu : cpus_) {
    if (wants(cpu.cpu())) cpu.open();
  }
}

const CpuTotals* NodeTotals::find(int cpu) const {
  const auto found = std::lower_bound(cpus_.begin(), cpus_.end(), cpu, precedes);
  return found != cpus_.end() && found->cpu() == cpu ? &*found : nullptr;
}

std::vector<std::string> NodeTotals::labels() const {
  std::vector<std::string> labels;
  labels.reserve(cpus_.size());
  for (const CpuTotals& cpu : cpus_) labels.push_back(cpu_label(cpu.cpu()));
  return labels;
}

/// When a cpumask moves, the kernel moves the events too. Those of the old CPU must be closed, or
/// the package would be counted twice.
bool NodeTotals::wants(int cpu) const {
  return online_->contains(cpu) && (!pmu_cpus_ || pmu_cpus_->contains(cpu)) &&
         (!plan_.only || std::binary_search(plan_.only->begin(), plan_.only->end(), cpu));
}

bool NodeTotals::add_new_cpus() {
  try {
    if (pmu_cpus_) pmu_cpus_->refresh();
  } catch (const std::runtime_error& error) {
    // If the PMU comes back it has another type, so the sampler must start afresh.
    throw Unavailable("the PMU of " + plan_.names.at(0) + " is gone: " + error.what());
  }
  const auto is_new = [this](int cpu) { return wants(cpu) && find(cpu) == nullptr; };
  const std::vector<int>& online = online_->cpus();
  if (std::none_of(online.begin(), online.end(), is_new)) return false;

  std::map<int, uint32_t> types = hybrid_types(context_);
  for (const int cpu : online) {
    if (!is_new(cpu)) continue;
    cpus_.emplace(std::lower_bound(cpus_.begin(), cpus_.end(), cpu, precedes), cpu,
                  for_core_type(plan_.events, types[cpu]));
  }
  return true;
}

std::string NodeTotals::describe(const CpuTotals& cpu) const {
  return plan_.names.at(cpu.refused_event()) + " on " + cpu_label(cpu.cpu());
}

}  // namespace tessera::samplers::perf
