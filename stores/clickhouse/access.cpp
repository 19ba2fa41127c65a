#include "stores/clickhouse/access.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <optional>
#include <system_error>

#include <tessera/context.hpp>
#include <tessera/fd.hpp>

namespace tessera::clickhouse {
namespace {

constexpr size_t most_file_bytes = 16 << 10;

bool has_controls(std::string_view text) {
  return std::any_of(text.begin(), text.end(), [](unsigned char byte) { return byte < ' '; });
}

std::string_view without_blanks(std::string_view text) {
  constexpr const char* blanks = " \t\r";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::string read_secret_file(const std::string& path) {
  const auto refusal = [&](const std::string& cause) {
    return BadOption(fmt::format("credentials file {}: {}", path, cause));
  };
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) {
    throw refusal(std::generic_category().message(errno));
  }
  if (!S_ISREG(status.st_mode)) throw refusal("it is not a file");
  if ((status.st_mode & S_IRWXO) != 0) throw refusal("it is open to all users; run chmod o= on it");
  std::string text(most_file_bytes + 1, '\0');
  const ssize_t size = ::read(file.get(), text.data(), text.size());
  if (size < 0) throw refusal(std::generic_category().message(errno));
  text.resize(size);
  if (text.size() > most_file_bytes) throw refusal("it is larger than 16 KiB");
  if (text.find('\0') != std::string::npos) throw refusal("it is not text in UTF-8");
  return text;
}

}  // namespace

Credentials read_credentials(const std::string& path) {
  const std::string text = read_secret_file(path);
  std::string_view rest = text;
  if (rest.starts_with("\xef\xbb\xbf")) rest.remove_prefix(3);
  std::optional<std::string> user;
  std::optional<std::string> password;
  for (int number = 1; !rest.empty(); ++number) {
    const auto refusal = [&](const char* cause) {
      return BadOption(fmt::format("credentials file {}, line {}: {}", path, number, cause));
    };
    const size_t end = std::min(rest.find('\n'), rest.size() - 1);
    const std::string_view line = without_blanks(rest.substr(0, rest.find('\n')));
    rest.remove_prefix(end + 1);
    if (line.find('\r') != std::string_view::npos) throw refusal("lines must end in LF or CR LF");
    if (line.empty() || line.starts_with('#')) continue;

    const size_t equals = line.find('=');
    const std::string_view key = without_blanks(line.substr(0, equals));
    if (equals == std::string_view::npos || (key != "user" && key != "password")) {
      throw refusal("expected 'user = NAME' or 'password = SECRET'");
    }
    std::optional<std::string>& value = key == "user" ? user : password;
    if (value) throw refusal("its key was given before");
    value = without_blanks(line.substr(equals + 1));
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
  return url;
}

}  // namespace tessera::clickhouse
