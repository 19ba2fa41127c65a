// A short-lived tessera-config reads and checks the configuration. So the supervisor holds no
// parser, and goes on watching its hosts while a file system or a plugin is slow.
#pragma once

#include "core/base/companion.hpp"
#include "core/supervisor/config_messages.hpp"

namespace tessera::supervisor {

/// tesserad ends with this status, and logs the text if there is one.
struct Exit : std::runtime_error {
  Exit(int exit_status, const std::string& text) : runtime_error(text), status(exit_status) {}

  int status;
};

/// Waits for the configuration that tesserad's arguments name. Throws Exit if they or it are
/// refused, if they only ask for help, and at a signal to stop.
LoadedConfig read_first_config(const std::vector<std::string>& arguments);

/// Reads the configuration for a reload, without blocking.
class ConfigReader {
 public:
  explicit ConfigReader(const LoadedConfig& running);

  /// Nothing while it is being read. Throws if it cannot be, or must not replace the running one.
  std::optional<LoadedConfig> take_config();
  pollfd awaited() const { return program_.awaited(); }
  void ended(pid_t child, int status) { program_.ended(child, status); }
  Nanos deadline() const { return deadline_; }

 private:
  Companion program_;
  Nanos deadline_;
};

}  // namespace tessera::supervisor
