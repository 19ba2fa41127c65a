#include "samplers/diskstats/disk_links.hpp"

#include <fnmatch.h>

#include <filesystem>

#include "samplers/common/directory_watch.hpp"

namespace tessera::samplers {
namespace {

/// Sysfs spells the device cciss/c0d0 as cciss!c0d0.
std::string respelled(std::string name, char from, char to) {
  std::replace(name.begin(), name.end(), from, to);
  return name;
}

/// The hidden paths of an NVMe multipath device: nvme0c0n1 and nvme0c1n1 for nvme0n1. Every kernel
/// counts requests on the paths, and only newer ones on the device too. Most kernels have no links
/// between them, so the names must tell.
std::vector<std::string> nvme_paths(const std::string& directory, const std::string& name) {
  if (fnmatch("nvme[0-9]*n[0-9]*", name.c_str(), 0) != 0) return {};
  const std::string pattern = std::string(name).insert(name.rfind('n'), "c[0-9]*");
  std::vector<std::string> paths = DirectoryWatch().list(directory);
  std::erase_if(paths, [&](const std::string& other) {
    return fnmatch(pattern.c_str(), other.c_str(), 0) != 0;
  });
  return paths;
}

}  // namespace

std::optional<DeviceLinks> disk_links(const std::string& directory, const std::string& name) {
  const std::string path = directory + "/" + respelled(name, '/', '!');
  if (!exists(path)) return std::nullopt;
  DeviceLinks links;
  if (exists(path + "/partition")) {
    // A partition's directory lies in that of its disk.
    std::error_code error;
    const std::filesystem::path disk = std::filesystem::canonical(path + "/..", error);
    if (error) return std::nullopt;
    links.carriers = {disk.filename()};
  } else {
    links.carriers = DirectoryWatch().list(path + "/slaves");
    if (links.carriers.empty()) links.carriers = nvme_paths(directory, name);
  }
  for (std::string& carrier : links.carriers) carrier = respelled(carrier, '!', '/');
  links.is_hardware = links.carriers.empty() && exists(path + "/device");
  return links;
}

}  // namespace tessera::samplers
