// Which network interfaces count the same packets, from /sys/class/net.
#pragma once

#include "samplers/common/hardware_column.hpp"

namespace tessera::samplers {

/// A HardwareColumn::ReadLinks for network interfaces.
std::optional<DeviceLinks> interface_links(const std::string& directory, const std::string& name);

}  // namespace tessera::samplers
