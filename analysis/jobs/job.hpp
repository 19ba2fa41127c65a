// What a job held and used. docs/jobs.md gives each formula.
#pragma once

#include "analysis/jobs/span.hpp"

namespace tessera::analysis {

struct GpuUse {
  std::string name;
  Number busy;  ///< Percent.
  Number memory_peak;
  Number memory_total;
  Number energy;
};

/// A counter stands for the job if it was measured for this share of its time.
constexpr double least_measured_share = 0.9;

/// What can be added up over a job's nodes. Times are in seconds.
struct Use {
  Number cpu_count;
  Number cpu_efficiency;  ///< Percent.
  Number memory_peak;
  Number memory_with_cache;
  Number memory_limit;
  Totals totals;  ///< Its energy includes that of the GPUs.
  bool is_energy_estimated = false;
  double coverage = 0;  ///< The percentage of the time for which there are samples.
};

struct NodeUse : Use {
  std::string name;
  bool is_whole = false;            ///< The job had the node to itself, and so owns its values.
  double cpu_seconds_measured = 0;  ///< Those that were held while cpu_efficiency was measured.
  std::vector<GpuUse> gpus;
};

struct Finding {
  std::string name;
  std::string text;  ///< What was seen, and what to do.
};

/// One run of a job. A requeue, or a later use of its id, is another.
struct Job : Use {
  Nanos elapsed() const { return end - start; }
  /// Such as 6_1. Empty for a job that is no task of an array.
  std::string array_id() const;
  /// The user's name, or else the uid.
  std::string owner() const;

  std::string id;
  Facts facts;
  Number uid;
  Number restarts;
  Number node_count;  ///< As the scheduler says.
  Number time_limit;  ///< Seconds.
  Nanos start{};
  Nanos end{};  ///< While it runs, the time of its last sample.
  bool is_running = false;
  std::vector<NodeUse> nodes;  ///< By name.
  size_t gpu_count = 0;
  Number gpu_efficiency;
  Number memory_efficiency;
  std::vector<Finding> findings;
  bool has_thin_coverage = false;  ///< Then only plain facts are among its findings.
  bool is_too_short = false;       ///< For some findings.
};

/// The jobs that one id's spans tell of, oldest first and without findings. The result does not
/// depend on the spans' order, nor on how they repeat or overlap.
std::vector<Job> summarise(std::vector<JobSpan> spans, Nanos now);

}  // namespace tessera::analysis
