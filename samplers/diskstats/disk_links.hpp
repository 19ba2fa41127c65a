// Which block devices count the same requests, from /sys/class/block.
#pragma once

#include "samplers/common/hardware_column.hpp"

namespace tessera::samplers {

/// A HardwareColumn::ReadLinks for block devices, named as in /proc/diskstats.
std::optional<DeviceLinks> disk_links(const std::string& directory, const std::string& name);

}  // namespace tessera::samplers
