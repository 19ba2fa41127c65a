// One AMD GPU's files in sysfs, and its row.
#pragma once

#include <tessera/sampler.hpp>

#include "samplers/amdgpu/metrics_table.hpp"
#include "samplers/common/directory_watch.hpp"
#include "samplers/common/gpu_readings.hpp"
#include "samplers/common/gpu_state.hpp"
#include "samplers/common/source_file.hpp"

namespace tessera::samplers::amdgpu {

Schema schema();

/// What does not change while the driver has the GPU.
struct Identity {
  std::string directory;  ///< Its PCI device's.
  std::string address;
  std::string pci_id;  ///< As 1002:740C.
  std::string name;
  std::string serial_number;

  /// Nothing for another driver's device, or for a partition, which has no PCI device.
  static std::optional<Identity> of(const std::string& directory);
  /// The row of a GPU that the driver no longer has.
  void put_lost(const Values& row) const;
  void put_names(const Values& row) const;
};

class Gpu {
 public:
  Gpu(Identity identity, WarningLog& warnings, DirectoryWatch& watch);

  const std::vector<dev_t>& device_files() const { return device_files_; }

  /// Fills the row, and the readings in `state`.
  void sample(const Values& row, GpuState& state);
  bool is_partitioned();

  /// Whether the next round can have a mean utilisation only from read_between_rounds().
  bool needs_readings() const { return answers_ && !sums_activity(); }
  void read_between_rounds();

 private:
  bool sums_activity() const { return last_table_[Field::summed_activity] > 0U; }
  bool is_suspended();
  /// Returns whether the firmware answered, if that can be told.
  std::optional<bool> read_table(MetricsTable& table);
  void put_load(const MetricsTable& table, const Values& row, GpuState& state);
  void put_sleep(const Values& row, GpuState& state);
  void put_power(const MetricsTable& table, const Values& row, GpuState& state);
  void put_sensors(const MetricsTable& table, const Values& row);
  void put_throttle_bits(uint64_t bits, const Values& row) const;
  void put_throttle_ticks(const MetricsTable& table, const Values& row) const;
  void put_memory(const Values& row, GpuState& state);
  void put_errors(const Values& row);

  Identity identity_;
  WarningLog* warnings_;
  std::string hwmon_;
  bool has_unclear_meter_;  ///< A Ryzen's covers the CPU cores on some models, and not on others.
  std::vector<dev_t> device_files_;
  KernelFile table_file_;
  SourceFile runtime_status_;
  SourceFile gpu_busy_;
  SourceFile memory_busy_;
  SourceFile memory_used_;
  SourceFile memory_total_;
  SourceFile partition_;
  SourceFile errors_;
  SourceFile power_;
  SourceFile power_limit_;
  std::vector<SourceFile> sensors_;
  MetricsTable last_table_;
  MeanUtilization readings_;  ///< Since the last round.
  bool answers_ = true;
  bool refused_table_ = false;
};

}  // namespace tessera::samplers::amdgpu
