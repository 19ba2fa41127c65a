#pragma once

#include <dlfcn.h>

#include <memory>
#include <string>

#include <tessera/context.hpp>

#include "samplers/nvml/api.hpp"

namespace tessera::samplers::nvml {

/// The driver's library, loaded and initialised for as long as this lives.
class Library {
  struct Unload {
    void operator()(void* handle) const { dlclose(handle); }
  };
  // This member comes first, since the functions below are looked up in it.
  std::unique_ptr<void, Unload> handle_;

 public:
  explicit Library(const std::string& file) : handle_(load(file)) {
    const Function<> init(find("nvmlInit_v2"));
    if (!init || !count || !device_at) throw BadOption("library '" + file + "' is not NVML");
    check(init(), "cannot start NVML");
  }
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library() { Function<>(find("nvmlShutdown"))(); }

  std::string describe(Result result) const {
    const auto text_of = reinterpret_cast<const char* (*)(Result)>(find("nvmlErrorString"));
    const char* text = text_of != nullptr ? text_of(result) : nullptr;
    return text != nullptr ? text : "error " + std::to_string(static_cast<int>(result));
  }

  /// Checks a call that concerns no single GPU. Throwing Unavailable makes the host load the
  /// library again later.
  void check(Result result, const char* what) const {
    if (result == Result::success) return;
    const std::string message = std::string(what) + ": " + describe(result);
    if (const char* remedy = remedy_for(result)) throw Unavailable(message + "; " + remedy);
    throw std::runtime_error(message);
  }

  const Function<unsigned*> count{find("nvmlDeviceGetCount_v2")};
  const Function<unsigned, Device*> device_at{find("nvmlDeviceGetHandleByIndex_v2")};
  const Function<Device, char*, unsigned> name{find("nvmlDeviceGetName")};
  const Function<Device, char*, unsigned> uuid{find("nvmlDeviceGetUUID")};
  const Function<Device, PciInfo*> pci{find("nvmlDeviceGetPciInfo_v3")};
  const Function<Device, Utilization*> utilization{find("nvmlDeviceGetUtilizationRates")};
  const Function<Device, Sampling, unsigned long long, ValueType*, unsigned*, Sample*> samples{
      find("nvmlDeviceGetSamples")};
  const Function<Device, MemoryV2*> memory{find("nvmlDeviceGetMemoryInfo_v2")};
  const Function<Device, MemoryV1*> old_memory{find("nvmlDeviceGetMemoryInfo")};
  const Function<Device, Clock, unsigned*> clock{find("nvmlDeviceGetClockInfo")};
  const Function<Device, unsigned*> performance_state{find("nvmlDeviceGetPerformanceState")};
  const Function<Device, unsigned*> power{find("nvmlDeviceGetPowerUsage")};
  const Function<Device, unsigned*> power_limit{find("nvmlDeviceGetEnforcedPowerLimit")};
  const Function<Device, unsigned long long*> energy{find("nvmlDeviceGetTotalEnergyConsumption")};
  const Function<Device, Temperature*> temperature{find("nvmlDeviceGetTemperatureV")};
  const Function<Device, Sensor, unsigned*> old_temperature{find("nvmlDeviceGetTemperature")};
  const Function<Device, EccError, EccSpan, unsigned long long*> ecc_errors{
      find("nvmlDeviceGetTotalEccErrors")};
  const Function<Device, unsigned long long*> throttle_reasons{
      find("nvmlDeviceGetCurrentClocksEventReasons")};
  const Function<Device, unsigned long long*> old_throttle_reasons{
      find("nvmlDeviceGetCurrentClocksThrottleReasons")};
  const Function<Device, unsigned*> minor_number{find("nvmlDeviceGetMinorNumber")};
  const Function<Device, unsigned*, unsigned*> mig_mode{find("nvmlDeviceGetMigMode")};
  using ProcessList = Function<Device, unsigned*, ProcessInfo*>;
  const ProcessList compute_processes{find("nvmlDeviceGetComputeRunningProcesses_v2")};
  const ProcessList graphics_processes{find("nvmlDeviceGetGraphicsRunningProcesses_v2")};
  const ProcessList mps_processes{find("nvmlDeviceGetMPSComputeRunningProcesses_v2")};

 private:
  static void* load(const std::string& file) {
    // dlopen() takes an empty name for the program itself, and a relative one from wherever it
    // runs.
    if (file.empty() || (file.find('/') != std::string::npos && file[0] != '/')) {
      throw BadOption("library '" + file + "' is neither a file name nor an absolute path");
    }
    if (void* handle = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL)) return handle;
    throw Unavailable(std::string(dlerror()) + "; install NVIDIA's driver, or set 'library'");
  }

  static const char* remedy_for(Result result) {
    switch (result) {
      case Result::uninitialized:
      case Result::driver_not_loaded:
        return "load the nvidia kernel module";
      case Result::gpu_not_found:
        return "see that nvidia-smi lists a GPU";
      case Result::no_permission:
        return "allow access to /dev/nvidiactl and /dev/nvidia[0-9]*";
      case Result::version_mismatch:
        return "reload the nvidia kernel module, or set 'library' to the one that matches it";
      default:
        return nullptr;
    }
  }

  void* find(const char* symbol) const { return dlsym(handle_.get(), symbol); }
};

}  // namespace tessera::samplers::nvml
