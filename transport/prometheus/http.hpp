// Boost.Beast's parser behind one function, so that only one file pays for compiling it.
#pragma once

#include <map>
#include <optional>
#include <string>

namespace tessera::prometheus {

struct Request {
  size_t size = 0;  ///< Of its head.
  std::string method;
  std::string path;
  std::multimap<std::string, std::string> parameters;
  bool takes_chunks = false;  ///< HTTP/1.1, which can also keep the connection.
  bool keep_alive = false;
  bool takes_gzip = false;
};

/// Nothing until the head is whole. Throws FormatError, also for one of over 8 KiB.
std::optional<Request> parse_request(std::string_view input);

}  // namespace tessera::prometheus
