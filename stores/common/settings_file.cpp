#include "stores/common/settings_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <system_error>

#include <tessera/context.hpp>
#include <tessera/fd.hpp>
#include <tessera/utf8.hpp>

namespace tessera::stores {
namespace {

constexpr size_t most_bytes = 64 << 10;

/// Removes the first line from `text`. It may end in LF, CR LF or CR.
std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  if (text.starts_with('\r')) text.remove_prefix(1);
  if (text.starts_with('\n')) text.remove_prefix(1);
  return line;
}

}  // namespace

SettingsFile::SettingsFile(const std::string& path) {
  const auto unreadable = [&] {
    const int error = errno;
    return BadOption("cannot read " + path + ": " + std::generic_category().message(error));
  };
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) throw unreadable();
  if (!S_ISREG(status.st_mode)) throw BadOption(path + " is not a regular file");
  mode = status.st_mode;

  std::string text(most_bytes + 1, '\0');
  const ssize_t size = read(file.get(), text.data(), text.size());
  if (size < 0) throw unreadable();
  text.resize(size);
  if (text.size() > most_bytes) throw BadOption(path + " is larger than 64 KiB");
  if (text.find('\0') != std::string::npos) {
    throw BadOption(path + " holds NUL bytes, as UTF-16 does; save it as UTF-8");
  }
  std::string_view rest = without_byte_order_mark(text);
  for (int number = 1; !rest.empty(); ++number) {
    const std::string_view line = trimmed(take_line(rest));
    if (!line.empty() && !line.starts_with('#')) lines.push_back({number, std::string(line)});
  }
}

}  // namespace tessera::stores
