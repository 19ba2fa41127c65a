#include <map>

#include "samplers/amdgpu/gpu.hpp"
#include "samplers/amdgpu/processes.hpp"
#include "samplers/common/gpu_jobs.hpp"
#include "samplers/common/gpu_round_timer.hpp"

namespace tessera::samplers::amdgpu {
namespace {

class Amdgpu {
 public:
  static PluginInfo info() {
    return {.name = "amdgpu",
            .summary = "Load, memory, clocks, power, heat, throttling and errors of each AMD GPU",
            .options = JobGpus::with_options({}),
            .schemas = {schema(), JobGpus::schema()},
            .flags = TESSERA_ISOLATE};  // a read waits for the GPU's firmware
  }

  explicit Amdgpu(Context context)
      : context_(context), warnings_(context), jobs_(context), processes_(context), set_(context) {}

  void sample() {
    watch_.refresh([&] { discover(); });
    const bool has_jobs = jobs_.find_jobs();
    const bool is_late = timer_.round_is_late(context_.interval());
    size_t row = 0;
    for (auto& [address, slot] : slots_) {
      GpuState& state = states_[row];
      const Values values = set_.row(row++);
      state.busy.reset();
      state.energy = state.memory_used = state.memory_total = std::nullopt;
      if (!slot.gpu) {
        slot.identity.put_lost(values);
        continue;
      }
      slot.gpu->sample(values, state);
      if (has_jobs && state.busy) state.partitioned = slot.gpu->is_partitioned();
      if (is_late) state.busy.reset();
    }
    if (has_jobs) processes_.read(states_);
    jobs_.publish(states_, is_all_that_slurm_numbers_);
    plan_readings();
  }

  int descriptor() const { return readings_.descriptor(); }
  void wake() {
    size_t row = 0;
    for (auto& [address, slot] : slots_) {
      if (needs_readings(slot, row++)) slot.gpu->read_between_rounds();
    }
    readings_.next();
  }

 private:
  /// A GPU that has been seen. It keeps its row when it goes, so that it is missed.
  struct Slot {
    Identity identity;
    std::optional<Gpu> gpu;
  };

  /// Only for jobs, since on some kernels a read keeps an idle GPU from falling asleep.
  bool needs_readings(const Slot& slot, size_t row) const {
    return slot.gpu && slot.gpu->needs_readings() && jobs_.is_charged(states_[row]);
  }

  void plan_readings() {
    size_t row = 0;
    for (const auto& [address, slot] : slots_) {
      if (needs_readings(slot, row++))
        return readings_.start(context_.interval(), momentary_reading_step);
    }
    readings_.stop();
  }

  void discover() {
    for (auto& [address, slot] : slots_) slot.gpu.reset();
    const std::string cards = context_.path("/sys/class/drm");
    for (const std::string& name : watch_.list(cards)) {
      if (!is_numbered(name, "card")) continue;
      const auto identity = Identity::of(cards + "/" + name + "/device");
      if (!identity) continue;
      Slot& slot = slots_[identity->address];
      slot.identity = *identity;
      slot.gpu.emplace(*identity, warnings_, watch_);
    }
    if (slots_.empty()) throw Unavailable("no AMD GPU in " + cards + "; is amdgpu loaded?");

    states_.clear();
    std::vector<std::string> labels;
    for (const auto& [address, slot] : slots_) {
      labels.push_back(address);
      states_.push_back({address, address});
      if (slot.gpu) states_.back().nodes = slot.gpu->device_files();
    }
    processes_.forget();
    is_all_that_slurm_numbers_ = has_one_kind_of_gpu();
    set_.declare(schema(), std::move(labels));
  }

  /// Slurm numbers only the GPUs that it schedules. Next to others, an integrated one is seldom
  /// among them.
  bool has_one_kind_of_gpu() const {
    for (const std::string driver : {"nvidia", "xe", "i915"}) {
      if (exists(context_.path("/sys/bus/pci/drivers/" + driver))) return false;
    }
    return std::all_of(slots_.begin(), slots_.end(), [&](const auto& entry) {
      return entry.second.identity.pci_id == slots_.begin()->second.identity.pci_id;
    });
  }

  Context context_;
  WarningLog warnings_;
  JobGpus jobs_;
  Processes processes_;
  DirectoryWatch watch_;
  std::map<std::string, Slot> slots_;  ///< By PCI address.
  std::vector<GpuState> states_;       ///< In the same order.
  bool is_all_that_slurm_numbers_ = false;
  GpuRoundTimer timer_;
  ReadingTimer readings_;
  Set set_;
};

}  // namespace
}  // namespace tessera::samplers::amdgpu

TESSERA_SAMPLER(tessera::samplers::amdgpu::Amdgpu)
