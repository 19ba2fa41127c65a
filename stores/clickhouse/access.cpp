#include "stores/clickhouse/access.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include <tessera/context.hpp>

#include "stores/common/settings_file.hpp"

namespace tessera::clickhouse {
namespace {

bool has_controls(std::string_view text) {
  return std::any_of(text.begin(), text.end(), [](unsigned char byte) { return byte < ' '; });
}

}  // namespace

Credentials read_credentials(const std::string& path) {
  const stores::SettingsFile file(path);
  if ((file.mode & S_IRWXO) != 0) {
    throw BadOption("credentials file " + path + " is open to all users; run chmod o= on it");
  }
  std::optional<std::string> user;
  std::optional<std::string> password;
  for (const stores::SettingsFile::Line& numbered : file.lines) {
    const auto refusal = [&](const char* cause) {
      return BadOption(
          fmt::format("credentials file {}, line {}: {}", path, numbered.number, cause));
    };
    const std::string_view line = numbered.text;
    const size_t equals = line.find('=');
    const std::string_view key = trimmed(line.substr(0, equals));
    if (equals == std::string_view::npos || (key != "user" && key != "password")) {
      throw refusal("expected 'user = NAME' or 'password = SECRET'");
    }
    std::optional<std::string>& value = key == "user" ? user : password;
    if (value) throw refusal("its key was given before");
    value = trimmed(line.substr(equals + 1));
    if (has_controls(*value)) throw refusal("it holds a control character");
  }
  // HTTP puts a colon between the user and the password.
  if (!user || user->empty() || user->find(':') != std::string::npos) {
    throw BadOption("credentials file " + path + " needs a line 'user = NAME', with no colon");
  }
  return {*user, password.value_or("")};
}

std::string server_url(std::string url) {
  if (url.find('@') != std::string::npos) {
    throw BadOption("a URL must not hold a user or a password: put them in a credentials file");
  }
  if (!url.starts_with("http://") && !url.starts_with("https://")) {
    throw BadOption("the URL of a ClickHouse server begins with http:// or https://");
  }
  const size_t host = url.find("//") + 2;
  if (url.size() > host && url.back() == '/') url.pop_back();
  if (url.size() == host || url.find_first_of("/?# ", host) != std::string::npos ||
      has_controls(url)) {
    throw BadOption("a server's URL has only a host and a port, as in https://db1:8443");
  }
  // An address of IPv6 stands in brackets.
  const size_t colon = url.rfind(':');
  if (colon >= host && url.back() != ']') {
    uint16_t port = 0;
    const char* last = url.data() + url.size();
    const auto [end, error] = std::from_chars(url.data() + colon + 1, last, port);
    if (colon == host || error != std::errc() || end != last || port == 0) {
      throw BadOption("a server's URL has a host, and a port from 1 to 65535");
    }
  }
  return url;
}

}  // namespace tessera::clickhouse
