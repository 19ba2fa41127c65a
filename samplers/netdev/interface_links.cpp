#include "samplers/netdev/interface_links.hpp"

#include <net/if_arp.h>

#include "samplers/common/directory_watch.hpp"
#include "samplers/common/source_file.hpp"

namespace tessera::samplers {

std::optional<DeviceLinks> interface_links(const std::string& directory, const std::string& name) {
  const auto path_of = [&](const std::string& interface) { return directory + "/" + interface; };
  const auto has_device = [&](const std::string& interface) {
    return exists(path_of(interface) + "/device");
  };
  // Hyper-V's netvsc and virtio's failover have a device, and are the master of a virtual function.
  // Their counters include its traffic and that of a second path, so they count as the hardware.
  const auto including_master = [&](const std::string& interface) {
    const std::string master = link_name(path_of(interface) + "/master");
    return !master.empty() && has_device(master) ? master : "";
  };

  if (!exists(path_of(name))) return std::nullopt;
  if (const std::string master = including_master(name); !master.empty()) {
    return DeviceLinks{.carriers = {master}};
  }
  DeviceLinks links;
  constexpr std::string_view prefix = "lower_";
  for (const std::string& entry : DirectoryWatch().list(path_of(name))) {
    if (!entry.starts_with(prefix)) continue;
    const std::string lower = entry.substr(prefix.size());
    if (including_master(lower) != name) links.carriers.push_back(lower);
  }
  // A port of a DSA switch has a device too, but the interface below it counts its packets again.
  // An IPoIB child may have no device, but it has its own queues, which its parent does not count.
  links.is_hardware =
      links.carriers.empty() &&
      (has_device(name) || read_name(path_of(name) + "/type") == std::to_string(ARPHRD_INFINIBAND));
  return links;
}

}  // namespace tessera::samplers
