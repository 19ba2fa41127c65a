/* How a test steers the stand-in for NVML. Results are nvmlReturn_t. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

enum { SIM_NVML_MOST_GPUS = 4, SIM_NVML_MOST_PROCESSES = 32, SIM_NVML_KEPT_PERIODS = 71 };
enum { SIM_NVML_COMPUTE = 1, SIM_NVML_GRAPHICS = 2, SIM_NVML_MPS = 4 };

struct sim_nvml_process {
  unsigned pid;
  unsigned long long memory;
  unsigned lists; /* those that it is in */
};

struct sim_nvml_period {
  unsigned long long end_us;
  unsigned percent;
};

struct sim_nvml_gpu {
  int open_result;    /* of asking for its handle */
  int result;         /* of every call on it */
  int ecc_result;     /* of the call for ECC errors */
  int gives_all_ones; /* its values are NVML_VALUE_NOT_AVAILABLE */
  /* Added to its load, clocks, powers, temperature and used memory, as by a failing sensor. */
  long long excess;
  unsigned long long throttle_reasons;
  unsigned calls;
  unsigned long long millijoules; /* added to its energy */
  unsigned mig_mode;
  unsigned process_count;
  struct sim_nvml_process processes[SIM_NVML_MOST_PROCESSES];
  unsigned long long clock_us;
  unsigned period_count; /* of all that have ended; `periods` is a ring of the latest */
  struct sim_nvml_period periods[SIM_NVML_KEPT_PERIODS];
};

struct sim_nvml_state {
  int init_result;
  int count_result;
  unsigned count;
  unsigned first_minor; /* that of GPU 0; the others follow, and wrap at the count */
  int users;            /* initialisations less shutdowns */
  struct sim_nvml_gpu gpus[SIM_NVML_MOST_GPUS];
};

extern struct sim_nvml_state sim_nvml;

/* Lets periods of 200 ms pass, in each of which the GPU was this busy. */
void sim_nvml_work(struct sim_nvml_gpu* gpu, unsigned periods, unsigned percent);

#ifdef __cplusplus
}
#endif
