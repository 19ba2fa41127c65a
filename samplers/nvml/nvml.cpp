#include <sys/sysmacros.h>

#include <array>
#include <cmath>
#include <cstdio>
#include <limits>
#include <set>

#include <tessera/sampler.hpp>

#include "samplers/common/gpu_jobs.hpp"
#include "samplers/common/gpu_round_timer.hpp"
#include "samplers/nvml/library.hpp"
#include "samplers/nvml/utilization_history.hpp"

namespace tessera::samplers::nvml {
namespace {

/// In the schema's order.
enum Column : uint8_t {
  name,
  uuid,
  pci_address,
  reachable,
  gpu_utilization,
  memory_utilization,
  memory_total,
  memory_free,
  memory_used,
  memory_reserved,
  graphics_clock,
  sm_clock,
  memory_clock,
  video_clock,
  performance_state,
  power,
  power_limit,
  energy,
  temperature,
  ecc_corrected,
  ecc_uncorrected,
  ecc_corrected_lifetime,
  ecc_uncorrected_lifetime,
  throttle_reasons,
  throttle_sw_power_cap,
  throttle_sw_thermal,
  throttle_hw_slowdown,
  throttle_hw_thermal,
  throttle_hw_power_brake,
};

/// Power, energy and temperature have the units that hwmon and rapl give them.
Schema schema() {
  return {"nvml",
          {},
          "gpu",
          {text("name", longest_name, "Product name"),
           text("uuid", longest_name, "Identifier that stays with the GPU"),
           text("pci_address", 16, "Its name in /sys/bus/pci/devices"),
           gauge("reachable", "", "0 if the GPU is lost or cannot be opened, and otherwise 1"),
           gauge("gpu_utilization", "percent", "Recent time in which a kernel ran"),
           gauge("memory_utilization", "percent", "Recent time in which memory was accessed"),
           gauge("memory_total", "bytes", "Device memory"),
           gauge("memory_free", "bytes", "Device memory that can be allocated"),
           gauge("memory_used", "bytes", "Device memory that is allocated"),
           gauge("memory_reserved", "bytes", "Device memory that driver and firmware keep"),
           gauge("graphics_clock", "MHz", "Graphics clock"),
           gauge("sm_clock", "MHz", "Clock of the streaming multiprocessors"),
           gauge("memory_clock", "MHz", "Memory clock"),
           gauge("video_clock", "MHz", "Clock of the video encoder and decoder"),
           gauge("performance_state", "", "From 0, the fastest, to 15"),
           gauge("power", "microwatts", "Power drawn by the GPU and its memory"),
           gauge("power_limit", "microwatts", "Limit in force on that power"),
           counter("energy", "microjoules", "Energy used since the driver was loaded"),
           gauge("temperature", "millidegrees", "Temperature of the die, in Celsius", Type::s64),
           counter("ecc_corrected", "events", "Memory errors corrected since the driver loaded"),
           counter("ecc_uncorrected", "events", "Memory errors not corrected, since then"),
           counter("ecc_corrected_lifetime", "events", "Memory errors corrected, across reboots"),
           counter("ecc_uncorrected_lifetime", "events", "Those not corrected, across reboots"),
           gauge("throttle_reasons", code_unit, "NVML's bit mask of reasons for lowered clocks"),
           gauge("throttle_sw_power_cap", "", "1 while clocks are lowered to keep the power limit"),
           gauge("throttle_sw_thermal", "", "1 while the driver lowers clocks against heat"),
           gauge("throttle_hw_slowdown", "", "1 while the hardware cuts clocks, for any reason"),
           gauge("throttle_hw_thermal", "", "1 while the hardware cuts clocks against heat"),
           gauge("throttle_hw_power_brake", "", "1 while the power supply has clocks cut")}};
}

// No GPU comes near these. A reading beyond them is a fault of the sensor or the driver.
constexpr unsigned most_megahertz = 100'000;
constexpr unsigned most_milliwatts = 100'000'000;
constexpr unsigned most_processes = 1 << 16;
constexpr int least_degrees = -273;
constexpr int most_degrees = 250;

/// NVML can also say "not available" by success and a value of all ones.
template <class Unsigned>
std::optional<uint64_t> scaled(Unsigned value, uint64_t factor = 1, uint64_t most = UINT64_MAX) {
  uint64_t product = 0;
  const bool available = value != std::numeric_limits<Unsigned>::max() && value <= most;
  if (!available || __builtin_mul_overflow(value, factor, &product)) return std::nullopt;
  return product;
}

class Gpu {
 public:
  /// Each round also fills `state`.
  Gpu(Context context, const Library& library, unsigned index, GpuState& state)
      : context_(context), library_(&library), index_(index), state_(&state) {
    state.label = label();
  }

  std::string label() const { return "gpu" + std::to_string(index_); }

  void sample(const Values& row) {
    state_->busy.reset();
    state_->energy = state_->memory_used = state_->memory_total = std::nullopt;
    if (device_ == nullptr) attach();
    if (device_ != nullptr && !identified_) identify();
    // A lost GPU keeps its names, so that the operator knows which one to replace.
    for (const Column column : {name, uuid, pci_address}) {
      if (!names_[column].empty()) row.put(column, names_[column]);
    }
    read_load(row);
    read_memory(row);
    read_power(row);
    read_temperature(row);
    read_errors(row);
    read_throttling(row);
    row.put(reachable, device_ != nullptr ? 1 : 0);
  }

  /// Chooses what to read until the next round. Returns the longest step for that, if any.
  std::optional<std::chrono::seconds> plan_readings(bool is_charged_to_job) {
    step_.reset();
    if (!history_.is_kept()) {
      if (is_charged_to_job && has_utilization_) step_ = momentary_reading_step;
    } else if (context_.interval() > UtilizationHistory::longest_gap) {
      step_ = UtilizationHistory::longest_gap / 2;  // two readings can be two steps apart
    }
    return step_;
  }

  void read_between_rounds() {
    if (!step_) return;
    if (history_.is_kept()) {
      read_history();  // after a failure, the next call gets these periods too
    } else if (Utilization latest{}; ask(library_->utilization, &latest)) {
      mean_.add(latest.gpu);
    }
  }

  /// Reads what only matters while there are jobs.
  void read_sharing() {
    unsigned mode = 0;
    unsigned pending_mode = 0;
    if (ask(library_->mig_mode, &mode, &pending_mode)) state_->partitioned = mode == mig_enabled;
    if (unsigned number = 0; state_->nodes.empty() && ask(library_->minor_number, &number))
      state_->nodes = {makedev(device_major, number)};

    state_->processes.clear();
    state_->lists_all_processes = add_processes(library_->compute_processes);
    // Not every driver has these two lists.
    add_processes(library_->graphics_processes);
    add_processes(library_->mps_processes);
  }

 private:
  bool add_processes(const Library::ProcessList& list) {
    unsigned count = 0;
    const auto call = [&](Device device) {
      count = static_cast<unsigned>(process_room_.size());
      const Result result = list(device, &count, process_room_.data());
      if (result != Result::insufficient_size || count > most_processes) return result;
      count *= 2;  // more may start meanwhile
      process_room_.resize(count);
      return list(device, &count, process_room_.data());
    };
    if (!ask(call) || count > process_room_.size()) return false;
    std::vector<GpuProcess>& known = state_->processes;
    for (const ProcessInfo& found : std::span(process_room_).first(count)) {
      // A process that both computes and draws is in two lists, with the same memory.
      const auto pid = static_cast<pid_t>(found.pid);
      const auto is_same = [&](const GpuProcess& process) { return process.pid == pid; };
      if (std::none_of(known.begin(), known.end(), is_same))
        known.push_back({pid, scaled(found.memory)});
    }
    return true;
  }

  void attach() {
    Device device = nullptr;
    const Result result = library_->device_at(index_, &device);
    if (result != Result::success) return report(result);
    device_ = device;
    identified_ = false;
    state_->nodes.clear();
  }

  void identify() {
    char buffer[longest_name + 1] = {};
    if (ask(library_->name, +buffer, longest_name)) names_[name] = buffer;
    if (ask(library_->uuid, +buffer, longest_name)) names_[uuid] = buffer;
    if (PciInfo pci{}; ask(library_->pci, &pci)) {
      // NVML's bus_id is not used, since it has capitals and a domain of eight digits.
      snprintf(buffer, sizeof buffer, "%04x:%02x:%02x.0", pci.domain, pci.bus, pci.device);
      state_->address = names_[pci_address] = buffer;
    }
    identified_ = !names_[uuid].empty();
  }

  bool read_history() {
    std::array<Sample, 512> room{};  // an H100 has 71
    unsigned count = room.size();
    ValueType type{};
    const auto call = [&](Device device) {
      const Result result =
          library_->samples(device, Sampling::gpu_utilization, 0, &type, &count, room.data());
      return result == Result::not_found ? Result::not_supported : result;  // it has none
    };
    // If the room is full, the newest may be missing.
    if (!ask(call) || type != ValueType::unsigned_int || count >= room.size()) return false;
    history_.add_new(std::span(room).first(count), mean_);
    return true;
  }

  void read_load(const Values& row) {
    if (!read_history()) history_ = {};
    std::optional<double> percent = mean_.take();
    if (Utilization latest{}; ask(library_->utilization, &latest)) {
      if (!percent && latest.gpu <= 100) percent = latest.gpu;
      if (latest.memory <= 100) row.put(memory_utilization, latest.memory);
    }
    has_utilization_ = percent && device_ != nullptr;
    if (has_utilization_) {
      row.put(gpu_utilization, static_cast<uint64_t>(std::lround(*percent)));
      state_->busy = *percent / 100;
    }
    for (const auto& [column, clock] :
         {std::pair(graphics_clock, Clock::graphics), std::pair(sm_clock, Clock::sm),
          std::pair(memory_clock, Clock::memory), std::pair(video_clock, Clock::video)}) {
      unsigned megahertz = 0;
      if (ask(library_->clock, clock, &megahertz))
        row.put(column, scaled(megahertz, 1, most_megahertz));
    }
    unsigned state = 0;
    if (ask(library_->performance_state, &state) && state <= lowest_performance_state) {
      row.put(performance_state, state);
    }
  }

  void read_memory(const Values& row) {
    if (MemoryV2 memory{}; ask(library_->memory, &memory)) {
      if (memory.total == 0) return;
      state_->memory_total = scaled(memory.total);
      state_->memory_used = scaled(memory.used, 1, memory.total);
      row.put(memory_free, scaled(memory.free, 1, memory.total));
      row.put(memory_reserved, scaled(memory.reserved, 1, memory.total));
    } else if (MemoryV1 old{}; ask(library_->old_memory, &old) && old.total > 0) {
      state_->memory_total = scaled(old.total);
      row.put(memory_free, scaled(old.free, 1, old.total));
    }
    row.put(memory_total, state_->memory_total);
    row.put(memory_used, state_->memory_used);
  }

  void read_power(const Values& row) {
    unsigned milliwatts = 0;
    if (ask(library_->power, &milliwatts)) {
      row.put(power, scaled(milliwatts, 1000, most_milliwatts));
    }
    if (ask(library_->power_limit, &milliwatts) && milliwatts > 0) {
      row.put(power_limit, scaled(milliwatts, 1000, most_milliwatts));
    }
    unsigned long long millijoules = 0;
    if (ask(library_->energy, &millijoules)) state_->energy = scaled(millijoules, 1000);
    row.put(energy, state_->energy);
  }

  void read_temperature(const Values& row) {
    if (Temperature die{}; ask(library_->temperature, &die)) {
      const bool available = die.degrees != -1;  // as in scaled()
      if (available && die.degrees >= least_degrees && die.degrees <= most_degrees) {
        row.put(temperature, int64_t{die.degrees} * 1000);
      }
    } else if (unsigned degrees = 0; ask(library_->old_temperature, Sensor::gpu, &degrees)) {
      row.put(temperature, scaled(degrees, 1000, most_degrees));
    }
  }

  void read_errors(const Values& row) {
    const auto read = [&](Column column, EccError error, EccSpan span) {
      unsigned long long count = 0;
      if (ask(library_->ecc_errors, error, span, &count)) row.put(column, scaled(count));
    };
    read(ecc_corrected, EccError::corrected, EccSpan::since_driver_load);
    read(ecc_uncorrected, EccError::uncorrected, EccSpan::since_driver_load);
    read(ecc_corrected_lifetime, EccError::corrected, EccSpan::lifetime);
    read(ecc_uncorrected_lifetime, EccError::uncorrected, EccSpan::lifetime);
  }

  void read_throttling(const Values& row) {
    unsigned long long mask = 0;
    const bool known =
        ask(library_->throttle_reasons, &mask) || ask(library_->old_throttle_reasons, &mask);
    if (!known || !scaled(mask)) return;
    row.put(throttle_reasons, mask);
    const auto put_bit = [&](Column column, Throttle reason) {
      row.put(column, (mask & static_cast<unsigned>(reason)) != 0 ? 1 : 0);
    };
    put_bit(throttle_sw_power_cap, Throttle::sw_power_cap);
    put_bit(throttle_sw_thermal, Throttle::sw_thermal);
    put_bit(throttle_hw_slowdown, Throttle::hw_slowdown);
    put_bit(throttle_hw_thermal, Throttle::hw_thermal);
    put_bit(throttle_hw_power_brake, Throttle::hw_power_brake);
  }

  /// Returns whether the call gave a value. Once the GPU is lost, the round makes no more calls to
  /// it, since each could wait for a timeout.
  template <class Call, class... Arguments>
  bool ask(const Call& call, Arguments... arguments) {
    if (device_ == nullptr) return false;
    const Result result = call(device_, arguments...);
    if (result == Result::gpu_is_lost) device_ = nullptr;
    const bool unsupported = result == Result::not_supported || result == Result::deprecated ||
                             result == Result::function_not_found ||
                             result == Result::argument_version_mismatch;
    if (result != Result::success && !unsupported) report(result);
    return result == Result::success;
  }

  void report(Result result) {
    if (!reported_.insert(result).second) return;
    context_.warn(label() + ": " + library_->describe(result) + "; " +
                  (device_ == nullptr ? "its values" : "some of its values") + " are absent");
  }

  Context context_;
  const Library* library_;
  unsigned index_;
  GpuState* state_;
  std::vector<ProcessInfo> process_room_ = std::vector<ProcessInfo>(16);
  UtilizationHistory history_;
  MeanUtilization mean_;                      ///< Since the last round.
  std::optional<std::chrono::seconds> step_;  ///< Of its readings between the rounds.
  bool has_utilization_ = false;
  Device device_ = nullptr;
  bool identified_ = false;
  std::string names_[pci_address + 1];
  std::set<Result> reported_;
};

class Nvml {
 public:
  static PluginInfo info() {
    return {.name = "nvml",
            .summary = "Load, memory, clocks, power, heat and errors of each NVIDIA GPU",
            .options = JobGpus::with_options(
                {{"library", OptionType::text, "File name or path of the driver's NVML",
                  "libnvidia-ml.so.1"}}),
            .schemas = {schema(), JobGpus::schema()},
            .flags = TESSERA_ISOLATE};
  }

  explicit Nvml(Context context)
      : context_(context), jobs_(context), library_(context.text("library")), set_(context) {
    follow_count();
  }

  void sample() {
    follow_count();
    for (size_t index = 0; index < gpus_.size(); ++index) gpus_[index].sample(set_.row(index));
    if (jobs_.find_jobs()) {
      for (Gpu& gpu : gpus_) gpu.read_sharing();
    }
    if (timer_.round_is_late(context_.interval())) {
      for (GpuState& state : states_) state.busy.reset();
    }
    jobs_.publish(states_);
    plan_readings();
  }

  int descriptor() const { return readings_.descriptor(); }
  void wake() {
    for (Gpu& gpu : gpus_) gpu.read_between_rounds();
    readings_.next();
  }

 private:
  void plan_readings() {
    std::optional<std::chrono::seconds> shortest;
    for (size_t index = 0; index < gpus_.size(); ++index) {
      if (const auto step = gpus_[index].plan_readings(jobs_.is_charged(states_[index])))
        shortest = std::min(*step, shortest.value_or(*step));
    }
    if (!shortest) return readings_.stop();
    readings_.start(context_.interval(), *shortest);
  }

  /// If the count has changed, the GPUs may have been renumbered.
  void follow_count() {
    unsigned count = 0;
    library_.check(library_.count(&count), "cannot count the GPUs");
    if (count == 0) throw Unavailable("NVML finds no GPU; see that nvidia-smi lists one");
    if (count == gpus_.size()) return;
    std::vector<GpuState> states(count);
    std::vector<Gpu> gpus;
    std::vector<std::string> labels(count);
    for (unsigned index = 0; index < count; ++index) {
      labels[index] = gpus.emplace_back(context_, library_, index, states[index]).label();
    }
    set_.declare(schema(), std::move(labels));
    states_ = std::move(states);
    gpus_ = std::move(gpus);
  }

  Context context_;
  JobGpus jobs_;
  Library library_;
  std::vector<GpuState> states_;
  std::vector<Gpu> gpus_;
  GpuRoundTimer timer_;
  ReadingTimer readings_;
  Set set_;
};

}  // namespace
}  // namespace tessera::samplers::nvml

TESSERA_SAMPLER(tessera::samplers::nvml::Nvml)
