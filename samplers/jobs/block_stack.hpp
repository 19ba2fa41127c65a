// Which block devices lie under which, from sysfs.
#pragma once

#include <string>
#include <vector>

#include <tessera/context.hpp>

namespace tessera::samplers::jobs {

/// A device to which another passes its requests.
struct LowerDevice {
  std::string number;  ///< As "8:0". For a partition, it is that of the disk, as in io.stat.
  bool shared;         ///< Whether it can have requests of its own too, as on another partition.
};

/// The devices directly under one of LVM, software RAID or the like, or under a loop device's
/// file. None for a disk, or if sysfs does not tell.
std::vector<LowerDevice> devices_under(Context context, const std::string& number);

}  // namespace tessera::samplers::jobs
