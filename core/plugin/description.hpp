// Learning a plugin's options without running its code in this process.
#pragma once

#include <optional>
#include <string>

#include "core/config/config.hpp"
#include "core/plugin/library.hpp"

namespace tessera {

struct Description {
  std::optional<PluginInfo> info;  ///< The name, options and flags, if the plugin can be loaded.
  std::string cause;               ///< Why it cannot.
  bool broken = false;             ///< It crashes or hangs, rather than lack a library.
};

/// Asks a short-lived plugin host, once for each version of the file. Throws UsageError if the file
/// is no plugin of this role.
Description describe_plugin(const std::string& path, PluginRole role);

/// Passes what has been learnt on to the next reload. A plugin that is slow to load just then would
/// otherwise count as changed, and be restarted.
std::string save_descriptions();
void restore_descriptions(std::string_view saved);

/// That host's side, for `tessera-host --describe ROLE PATH`.
void answer_description(const std::string& role, const std::string& path);

/// Throws UsageError.
Settings check_options(const PluginInfo& plugin, const UncheckedOptions& options);

}  // namespace tessera
