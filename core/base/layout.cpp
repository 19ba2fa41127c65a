#include "core/base/layout.hpp"

#include <filesystem>

namespace tessera {
namespace {

/// Programs are in PREFIX/bin, and companions in PREFIX/libexec/tessera.
const std::filesystem::path& prefix() {
  static const std::filesystem::path found = [] {
    const auto above = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
    return above.filename() == "libexec" ? above.parent_path() : above;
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
