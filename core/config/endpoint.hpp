#pragma once

#include <string>
#include <vector>

#include "core/config/config_value.hpp"

namespace tessera {

struct Endpoint {
  std::string host;  ///< A name or an address, without brackets.
  uint16_t port = 0;

  std::string text() const {
    const bool ipv6 = host.find(':') != std::string::npos;
    return (ipv6 ? "[" + host + "]" : host) + ":" + std::to_string(port);
  }
  bool operator==(const Endpoint&) const = default;
};

/// HOST:PORT. Throws UsageError.
Endpoint parse_endpoint(std::string_view typed);

/// One address, or a list of different ones.
std::vector<Endpoint> read_endpoints(const ConfigValue& list);

}  // namespace tessera
