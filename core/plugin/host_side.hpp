#pragma once

#include <string>
#include <vector>

#include <tessera/plugin.h>

#include "core/base/log.hpp"
#include "core/plugin/settings.hpp"

namespace tessera {

/// The host's half of the C interface, as far as samplers and stores share it.
class HostSide {
 public:
  HostSide(const HostSide&) = delete;
  HostSide& operator=(const HostSide&) = delete;

 protected:
  HostSide(std::string instance, Settings settings);
  ~HostSide() = default;

  tessera_host& host() { return host_; }
  const std::string& instance_name() const { return instance_; }
  static HostSide& from(const tessera_host* host) { return *static_cast<HostSide*>(host->context); }

  void set_cause(const char* cause);

  /// Turns a plugin's result back into Unavailable, BadOption, Rejected or a plain error.
  void check(int result);

 private:
  std::string instance_;
  Settings settings_;
  std::vector<std::vector<const char*>> texts_;
  std::vector<tessera_setting> c_settings_;
  tessera_host host_{};
  std::string cause_;
  LimitedLog warnings_;
};

}  // namespace tessera
