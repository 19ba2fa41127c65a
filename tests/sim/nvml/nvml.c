/* A stand-in for NVIDIA's management library. It shares no declaration with the sampler, so that
 * the two must agree on the binary interface. Most values have the GPU's index added. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "tests/sim/nvml/control.h"

typedef struct sim_nvml_gpu* device;
typedef unsigned long long u64;

enum { SUCCESS = 0, UNINITIALIZED = 1, INVALID_ARGUMENT = 2, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7 };
enum { DRIVER_NOT_LOADED = 9, GPU_IS_LOST = 15, ARGUMENT_VERSION_MISMATCH = 25 };

struct sim_nvml_state sim_nvml = {.count = 2};

static unsigned index_of(device gpu) {
  return (unsigned)(gpu - sim_nvml.gpus);
}

static u64 value(device gpu, u64 base) {
  return gpu->gives_all_ones ? ~0ULL : base + index_of(gpu);
}

/* Callers write their output even when this is a failure, which the sampler must not publish. */
static int finish(device gpu) {
  ++gpu->calls;
  return sim_nvml.users > 0 ? gpu->result : UNINITIALIZED;
}

static int give(device gpu, unsigned* out, unsigned base) {
  *out = (unsigned)(value(gpu, base) + (u64)gpu->excess);
  return finish(gpu);
}

static int give_text(device gpu, char* out, unsigned room, const char* start) {
  if (snprintf(out, room, "%s%u", start, index_of(gpu)) >= (int)room) return INSUFFICIENT_SIZE;
  return finish(gpu);
}

/* The driver makes no device files. NVML does, if they are missing: here, the one that
 * SIM_NVML_DEVICE names. It has the null device's number, and is never opened. */
static int has_device_file(void) {
  const char* path = getenv("SIM_NVML_DEVICE");
  return path == NULL || access(path, F_OK) == 0 || mknod(path, S_IFCHR, makedev(1, 3)) == 0;
}

int nvmlInit_v2(void) {
  if (!has_device_file()) return DRIVER_NOT_LOADED;
  if (sim_nvml.init_result == SUCCESS) ++sim_nvml.users;
  return sim_nvml.init_result;
}

int nvmlShutdown(void) {
  return --sim_nvml.users >= 0 ? SUCCESS : UNINITIALIZED;
}

const char* nvmlErrorString(int result) {
  if (result == DRIVER_NOT_LOADED) return "Driver Not Loaded";
  return result == GPU_IS_LOST ? "GPU is lost" : "Unknown Error";
}

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = sim_nvml.count;
  return sim_nvml.count_result;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, device* gpu) {
  if (index >= sim_nvml.count) return INVALID_ARGUMENT;
  *gpu = &sim_nvml.gpus[index];
  return (*gpu)->open_result;
}

int nvmlDeviceGetName(device gpu, char* name, unsigned room) {
  return give_text(gpu, name, room, "Stand-in accelerator, model ");
}

int nvmlDeviceGetUUID(device gpu, char* uuid, unsigned room) {
  return give_text(gpu, uuid, room, "GPU-00000000-0000-0000-0000-00000000000");
}

struct pci_info {
  char legacy_id[16];
  unsigned numbers[5]; /* domain, bus, device, and two of identity */
  char id[32];
};

int nvmlDeviceGetPciInfo_v3(device gpu, struct pci_info* pci) {
  *pci = (struct pci_info){.numbers = {1, 0x3a + index_of(gpu), 2}};
  snprintf(pci->id, sizeof pci->id, "00000001:%02X:02.0", pci->numbers[1]);
  return finish(gpu);
}

int nvmlDeviceGetUtilizationRates(device gpu, unsigned rates[2]) {
  rates[1] = (unsigned)value(gpu, 30);
  if (gpu->period_count == 0) return give(gpu, &rates[0], 90);
  rates[0] = gpu->periods[(gpu->period_count - 1) % SIM_NVML_KEPT_PERIODS].percent;
  return finish(gpu);
}

void sim_nvml_work(device gpu, unsigned periods, unsigned percent) {
  while (periods-- > 0) {
    gpu->clock_us += 200000;
    gpu->periods[gpu->period_count++ % SIM_NVML_KEPT_PERIODS] =
        (struct sim_nvml_period){gpu->clock_us, percent};
  }
}

int nvmlDeviceGetMemoryInfo(device gpu, u64 total_free_used[3]) {
  total_free_used[0] = value(gpu, 80ULL << 30);
  total_free_used[1] = value(gpu, 50ULL << 30);
  total_free_used[2] = value(gpu, 30ULL << 30);
  return finish(gpu);
}

int nvmlDeviceGetClockInfo(device gpu, int type, unsigned* megahertz) {
  static const unsigned clocks[] = {1400, 1700, 5000, 1200};
  return type >= 0 && type < 4 ? give(gpu, megahertz, clocks[type]) : INVALID_ARGUMENT;
}

int nvmlDeviceGetPerformanceState(device gpu, unsigned* state) {
  *state = gpu->gives_all_ones ? 32 : 2 + index_of(gpu); /* 32 is "unknown" */
  return finish(gpu);
}

int nvmlDeviceGetPowerUsage(device gpu, unsigned* milliwatts) {
  return give(gpu, milliwatts, 250000);
}

int nvmlDeviceGetEnforcedPowerLimit(device gpu, unsigned* milliwatts) {
  return give(gpu, milliwatts, 700000);
}

int nvmlDeviceGetTotalEnergyConsumption(device gpu, u64* millijoules) {
  *millijoules = value(gpu, 9000000000000 + gpu->millijoules);
  return finish(gpu);
}

int nvmlDeviceGetTotalEccErrors(device gpu, int uncorrected, int aggregate, u64* count) {
  *count = value(gpu, 100 + 10 * uncorrected + 100 * aggregate);
  return gpu->ecc_result != SUCCESS ? gpu->ecc_result : finish(gpu);
}

int nvmlDeviceGetMinorNumber(device gpu, unsigned* number) {
  *number = (index_of(gpu) + sim_nvml.first_minor) % sim_nvml.count;
  return finish(gpu);
}

static int give_reasons(device gpu, u64* reasons) {
  *reasons = gpu->gives_all_ones ? ~0ULL : gpu->throttle_reasons;
  return finish(gpu);
}

#ifdef OLD_DRIVER

int nvmlDeviceGetTemperature(device gpu, int sensor, unsigned* degrees) {
  return sensor == 0 ? give(gpu, degrees, 60) : INVALID_ARGUMENT;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(device gpu, u64* reasons) {
  return give_reasons(gpu, reasons);
}

#else

int nvmlDeviceGetMigMode(device gpu, unsigned* current, unsigned* pending) {
  *current = gpu->mig_mode;
  *pending = !gpu->mig_mode;
  return finish(gpu);
}

struct sample {
  u64 time_us;
  union {
    u64 wide;
    unsigned narrow;
  } value;
};

int nvmlDeviceGetSamples(device gpu, int type, u64 after_us, int* value_type, unsigned* count,
                         struct sample* out) {
  if (type != 1 || *count == 0) return INVALID_ARGUMENT;
  const unsigned room = *count;
  const unsigned end = gpu->period_count;
  *value_type = 1;
  *count = 0;
  for (unsigned i = end > SIM_NVML_KEPT_PERIODS ? end - SIM_NVML_KEPT_PERIODS : 0; i < end; ++i) {
    const struct sim_nvml_period* period = &gpu->periods[i % SIM_NVML_KEPT_PERIODS];
    if (period->end_us <= after_us || *count == room) continue;
    out[*count] = (struct sample){period->end_us, {.wide = ~0ULL}};
    out[(*count)++].value.narrow = period->percent;
  }
  const int result = finish(gpu);
  return result == SUCCESS && *count == 0 ? NOT_FOUND : result;
}

struct process_v2 {
  unsigned pid;
  u64 memory;
  unsigned instances[2];
};

static int give_processes(device gpu, unsigned list, unsigned* count, struct process_v2* out) {
  const unsigned room = *count;
  *count = 0;
  for (unsigned i = 0; i < gpu->process_count; ++i) {
    const struct sim_nvml_process* process = &gpu->processes[i];
    if ((process->lists & list) == 0) continue;
    if (*count < room) out[*count] = (struct process_v2){process->pid, process->memory, {~0U, ~0U}};
    ++*count;
  }
  return *count > room ? INSUFFICIENT_SIZE : finish(gpu);
}

int nvmlDeviceGetComputeRunningProcesses_v2(device gpu, unsigned* count, struct process_v2* out) {
  return give_processes(gpu, SIM_NVML_COMPUTE, count, out);
}

int nvmlDeviceGetGraphicsRunningProcesses_v2(device gpu, unsigned* count, struct process_v2* out) {
  return give_processes(gpu, SIM_NVML_GRAPHICS, count, out);
}

int nvmlDeviceGetMPSComputeRunningProcesses_v2(device gpu, unsigned* count,
                                               struct process_v2* out) {
  return give_processes(gpu, SIM_NVML_MPS, count, out);
}

struct memory_v2 {
  unsigned version;
  u64 total, reserved, free, used;
};

int nvmlDeviceGetMemoryInfo_v2(device gpu, struct memory_v2* memory) {
  if (memory->version != 0x02000028) return ARGUMENT_VERSION_MISMATCH;
  memory->total = value(gpu, 80ULL << 30);
  memory->reserved = value(gpu, 1ULL << 30);
  memory->free = value(gpu, 50ULL << 30);
  memory->used = value(gpu, 29ULL << 30) + (u64)gpu->excess;
  return finish(gpu);
}

int nvmlDeviceGetTemperatureV(device gpu, int version_sensor_degrees[3]) {
  if (version_sensor_degrees[0] != 0x0100000c) return ARGUMENT_VERSION_MISMATCH;
  if (version_sensor_degrees[1] != 0) return INVALID_ARGUMENT;
  version_sensor_degrees[2] = (int)(value(gpu, 60) + (u64)gpu->excess);
  return finish(gpu);
}

int nvmlDeviceGetCurrentClocksEventReasons(device gpu, u64* reasons) {
  return give_reasons(gpu, reasons);
}

#endif
