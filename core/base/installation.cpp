#include "core/base/installation.hpp"

#include <filesystem>

namespace tessera {
namespace {

/// The installation prefix: what is above the folder that holds the running program.
const std::filesystem::path& prefix() {
  static const std::filesystem::path found = [] {
    std::filesystem::path folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
    const std::filesystem::path within = folder.native().ends_with("/" TESSERA_COMPANION_DIR)
                                             ? TESSERA_COMPANION_DIR
                                             : TESSERA_PROGRAM_DIR;
    for (auto part = within.begin(); part != within.end(); ++part) folder = folder.parent_path();
    return folder;
  }();
  return found;
}

}  // namespace

std::string_view version() {
  return TESSERA_VERSION;
}

std::string plugin_directory() {
  return prefix() / TESSERA_PLUGIN_DIR;
}

std::string companion_path(std::string_view name) {
  return prefix() / TESSERA_COMPANION_DIR / name;
}

}  // namespace tessera
