#include "core/config/site_key.hpp"

#include <sys/stat.h>

#include "core/base/error.hpp"
#include "core/base/files.hpp"
#include "core/base/random.hpp"
#include "core/base/text.hpp"
#include "core/config/json_source.hpp"

namespace tessera {
namespace {

constexpr size_t key_digits = 64;

}  // namespace

void write_new_key(const std::string& path) {
  if (path_exists(path)) fail("{} exists already; a key is never overwritten", path);
  std::string digits;
  while (digits.size() < key_digits) digits += fmt::format("{:016x}", random_u64());
  const Fd file = open_file(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
  try {
    write_at(file.get(), digits + "\n", 0, path);
    if (fchmod(file.get(), 0600) != 0 || fsync(file.get()) != 0)
      throw_errno("cannot write " + path);
  } catch (const std::system_error&) {
    unlink(path.c_str());
    throw;
  }
}

std::string read_secret_file(const std::string& path) {
  std::string text;
  try {
    text = normalise_text(read_file(path, 64 << 10), path);
  } catch (const std::exception& cause) {
    const bool forbidden = access(path.c_str(), R_OK) != 0 && errno == EACCES;
    fail<UsageError>("{}{}", cause.what(),
                     forbidden ? "; chown it to the user who runs the daemon" : "");
  }
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || (status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    fail<UsageError>("key file {0} can be read or written by others; run: chmod 600 {0}", path);
  }
  return text;
}

std::string read_key(const std::string& path) {
  const std::string digits(trimmed(read_secret_file(path)));
  if (digits.size() != key_digits ||
      digits.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos) {
    fail<UsageError>("{} does not hold a site key of {} hexadecimal digits; see 'tessera keygen'",
                     path, key_digits);
  }
  std::string key;
  for (size_t at = 0; at < key_digits; at += 2) {
    key += static_cast<char>(std::stoi(digits.substr(at, 2), nullptr, 16));
  }
  return key;
}

}  // namespace tessera
