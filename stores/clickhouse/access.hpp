// How to reach a server. Errors are BadOption, and never repeat text that may be a password.
#pragma once

#include <chrono>
#include <string>

namespace tessera::clickhouse {

constexpr const char* default_database = "tessera";

struct Credentials {
  std::string user;  ///< Empty for the server's default user.
  std::string password;
};

struct Access {
  std::string database = default_database;
  Credentials credentials;
  std::string ca_file;                 ///< Empty for the system's authorities.
  std::chrono::nanoseconds timeout{};  ///< For one request.
};

Credentials read_credentials(const std::string& path);

/// Checks that `url` is http(s)://HOST[:PORT], and returns it without a final slash.
std::string server_url(std::string url);

}  // namespace tessera::clickhouse
