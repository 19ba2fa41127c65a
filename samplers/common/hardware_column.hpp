// The row metric `hardware`, which tells readers which rows count the same traffic.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <tessera/sampler.hpp>

namespace tessera::samplers {

/// Where a device's traffic is counted at the level of hardware.
struct DeviceLinks {
  bool is_hardware = false;           ///< Whether that is in the device's own row.
  std::vector<std::string> carriers;  ///< If not, the devices to ask next. There may be none.
};

/// Names the hardware under each row of a set, and remembers the names between rounds.
class HardwareColumn {
 public:
  /// Reads the links of one device in a class directory of sysfs. It gives nothing if sysfs does
  /// not have the device.
  using ReadLinks = std::optional<DeviceLinks> (*)(const std::string& directory,
                                                   const std::string& name);

  static Metric metric();

  HardwareColumn(std::string directory, ReadLinks read_links)
      : directory_(std::move(directory)), read_links_(read_links) {}

  /// Puts the value into each row. It reads sysfs only if the rows have changed, or the number of
  /// those that have ever had traffic. That number matters since a bond or a logical volume gets
  /// its row before its lower devices, but can have no traffic until it has them.
  void put(const Set& set, MetricIndex column, bool rows_changed, size_t used_rows);

 private:
  std::optional<std::string> hardware_under(const std::string& device) const;

  std::string directory_;
  ReadLinks read_links_;
  std::vector<std::optional<std::string>> values_;  ///< By row.
  size_t used_rows_ = 0;
};

}  // namespace tessera::samplers
