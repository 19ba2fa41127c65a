#include "stores/common/file_system.hpp"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <algorithm>
#include <fstream>
#include <sstream>
#include <string_view>
#include <utility>

#include <tessera/fd.hpp>

namespace tessera::stores {
namespace {

/// By statfs's f_type. Most of these are in no header of the kernel.
constexpr std::pair<uint32_t, const char*> network_types[] = {
    {0x00006969, "NFS"},      {0x0BD00BD0, "Lustre"}, {0x47504653, "GPFS"},
    {0x19830326, "BeeGFS"},   {0x00C36400, "CephFS"}, {0xAAD7AAEA, "PanFS"},
    {0x18031977, "WekaFS"},   {0x0000517B, "SMB"},    {0xFE534D42, "SMB"},
    {0xFF534D42, "SMB"},      {0x5346414F, "AFS"},    {0x6B414653, "AFS"},
    {0x73757245, "Coda"},     {0x01161970, "GFS2"},   {0x7461636F, "OCFS2"},
    {0xBEEFDEAD, "StorNext"},
};

/// FUSE has one f_type, for local file systems too. The mount table tells them apart.
constexpr uint32_t fuse_type = 0x65735546;
constexpr std::string_view network_fuse_types[] = {
    "fuse.sshfs", "fuse.glusterfs", "fuse.ceph-fuse", "fuse.daos",
    "fuse.s3fs",  "fuse.gcsfuse",   "fuse.rclone",    "fuse.juicefs"};

std::string nearest_existing(std::string path) {
  struct stat status{};
  while (stat(path.c_str(), &status) != 0 && path != parent_directory(path))
    path = parent_directory(path);
  return path;
}

/// Empty if the mount table does not list its device.
std::string mounted_type(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return "";
  const std::string wanted =
      std::to_string(major(status.st_dev)) + ":" + std::to_string(minor(status.st_dev));
  std::ifstream mounts("/proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    std::istringstream fields(line);
    std::string field;
    if (!(fields >> field >> field >> field) || field != wanted) continue;
    while (fields >> field && field != "-") continue;
    if (fields >> field) return field;
  }
  return "";
}

}  // namespace

std::string parent_directory(const std::string& path) {
  return path.substr(0, std::max<size_t>(path.rfind('/'), 1));
}

std::optional<int64_t> free_bytes(const std::string& path) {
  struct statvfs status{};
  if (statvfs(nearest_existing(path).c_str(), &status) != 0 || status.f_blocks == 0)
    return std::nullopt;
  return static_cast<int64_t>(status.f_bavail) * static_cast<int64_t>(status.f_frsize);
}

std::optional<std::string> network_file_system(const std::string& path) {
  const std::string existing = nearest_existing(path);
  struct statfs status{};
  if (statfs(existing.c_str(), &status) != 0) return std::nullopt;
  const auto type = static_cast<uint32_t>(status.f_type);
  for (const auto& [known, name] : network_types) {
    if (type == known) return name;
  }
  if (type != fuse_type) return std::nullopt;
  const std::string name = mounted_type(existing);
  return std::ranges::count(network_fuse_types, name) > 0 ? std::optional(name) : std::nullopt;
}

void check_directory(const std::string& directory) {
  const std::string existing = nearest_existing(directory);
  struct stat status{};
  if (stat(existing.c_str(), &status) == 0 && !S_ISDIR(status.st_mode))
    throw_errno("cannot use " + existing, ENOTDIR);
  struct statvfs mount{};
  if (statvfs(existing.c_str(), &mount) == 0 && (mount.f_flag & ST_RDONLY) != 0)
    throw_errno("cannot write in " + directory, EROFS);
}

}  // namespace tessera::stores
