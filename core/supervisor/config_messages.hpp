// What the supervisor and tessera-config say to each other.
#pragma once

#include <tuple>
#include <variant>

#include "core/config/config.hpp"

namespace tessera {

/// The supervisor needs only these.
inline auto members(Config& x) {
  return std::tie(x.process, x.pipeline, x.root, x.samplers, x.skipped_files);
}

namespace supervisor {

struct LoadedConfig {
  Config config;
  std::string directory;
  std::string descriptions;  ///< See save_descriptions().
};

/// The daemon is not to run, or not with this configuration.
struct Refusal {
  uint8_t status = 0;  ///< For tesserad to exit with.
  std::string cause;   ///< Empty if all has been said, as after --help.
};

struct ConfigQuestion {
  std::string version;  ///< First, so that any release can read it.
  /// At a reload. At the start, the program gets tesserad's arguments instead.
  std::optional<LoadedConfig> running;
};

/// Refusal is first, so that any release can read it.
using ConfigAnswer = std::variant<Refusal, LoadedConfig>;

}  // namespace supervisor
}  // namespace tessera
