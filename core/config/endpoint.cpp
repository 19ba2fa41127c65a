#include "core/config/endpoint.hpp"

#include <algorithm>

#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace tessera {

Endpoint parse_endpoint(std::string_view typed) {
  const std::string_view text = trimmed(typed);
  const size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  const std::string_view port = colon == std::string_view::npos ? "" : text.substr(colon + 1);
  if (host.empty() || host.find_first_of(bracketed ? "[]/, " : "[]/, :") != std::string::npos ||
      port.empty() || port.find_first_not_of("0123456789") != std::string::npos) {
    fail<UsageError>("'{}' is not HOST:PORT, such as mon1:4110 or [::1]:4110", text);
  }
  const int64_t number = parse_integer(port);
  if (number < 1 || number > 65535) fail<UsageError>("port {} is not from 1 to 65535", number);
  return {std::string(host), static_cast<uint16_t>(number)};
}

std::vector<Endpoint> read_endpoints(const ConfigValue& list) {
  std::vector<Endpoint> endpoints;
  for (const ConfigValue& item : list.items()) {
    const std::string text = item.text();
    const Endpoint endpoint = item.with_location([&] { return parse_endpoint(text); });
    if (std::count(endpoints.begin(), endpoints.end(), endpoint) > 0) item.refuse("it is repeated");
    endpoints.push_back(endpoint);
  }
  if (endpoints.empty()) list.refuse("the list is empty");
  return endpoints;
}

}  // namespace tessera
