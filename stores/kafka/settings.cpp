#include "stores/kafka/settings.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>

#include <tessera/context.hpp>
#include <tessera/fd.hpp>

namespace tessera::kafka {
namespace {

constexpr size_t most_file_bytes = 64 << 10;
constexpr std::string_view blanks = " \t";

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

/// Looks at the whole line, since two settings may have been typed on one.
bool holds_secret(std::string line) {
  std::erase_if(line, [](char letter) { return blanks.find(letter) != std::string_view::npos; });
  return std::ranges::any_of(
      std::initializer_list<const char*>{
          "password=", "passphrase=", "secret=", "key.pem=", "oauthbearer.config="},
      [&](const char* end_of_name) { return line.find(end_of_name) != std::string::npos; });
}

struct File {
  std::string text;
  mode_t mode;
};

File read_file(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) throw_errno("cannot read " + path);
  if (!S_ISREG(status.st_mode)) throw BadOption(path + " is not a regular file");
  std::string text(most_file_bytes + 1, '\0');
  const ssize_t size = read(file.get(), text.data(), text.size());
  if (size < 0) throw_errno("cannot read " + path);
  text.resize(size);
  if (text.size() > most_file_bytes) throw BadOption(path + " is larger than 64 KiB");
  if (text.find('\0') != std::string::npos) {
    throw BadOption(path + " holds NUL bytes, as UTF-16 does; save it as UTF-8");
  }
  if (text.starts_with("\ufeff")) text.erase(0, 3);
  return {std::move(text), status.st_mode};
}

/// Removes the first line from `text`. It may end in LF, CR LF or CR.
std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  if (text.starts_with('\r')) text.remove_prefix(1);
  if (text.starts_with('\n')) text.remove_prefix(1);
  return line;
}

}  // namespace

Settings::Settings(const std::string& brokers)
    : fixed_{{"bootstrap.servers", brokers, "the option 'brokers' names them"},
             {"enable.idempotence", "true", "a retry could repeat or reorder samples"},
             {"request.required.acks", "-1", "a broker's crash could lose samples"},
             {"delivery.report.only.error", "false", "the cursor moves on reports of delivery"},
             {"enable.gapless.guarantee", "false", "one sample too large would stop the store"},
             {"transactional.id", "", "the store makes no transactions"},
             {"test.mock.num.brokers", "0", "samples would reach no real broker"},
             {"log.queue", "true", "the daemon takes log lines from one thread"},
             {"debug", "", "its lines can hold secrets"}} {
  for (const Fixed& setting : fixed_) {
    // librdkafka warns of some settings even when they are given their defaults.
    if (value_of(setting.name) != setting.value) set(setting.name, setting.value);
  }
  set("client.id", "tessera");
  set("compression.codec", "lz4");
  set("partitioner", "murmur2_random");  // as Java's clients have it
  set("linger.ms", "20");
  set("batch.size", "131072");
  set("queue.buffering.max.kbytes", "16384");
}

void Settings::read(const std::string& path) {
  const File file = read_file(path);
  // A setting can name a library to load, or a command to run.
  if ((file.mode & S_IWOTH) != 0) {
    throw BadOption(fmt::format("{0} can be written by others; run: chmod o-w {0}", path));
  }
  std::set<std::string> names;
  std::string_view rest = file.text;
  for (int number = 1; !rest.empty(); ++number) {
    const std::string_view line = trimmed(take_line(rest));
    if (line.empty() || line.starts_with('#')) continue;
    try {
      const auto [name, is_new] = names.insert(apply(line));
      if (!is_new) throw BadOption(*name + " is repeated");
    } catch (const BadOption& cause) {
      throw BadOption(fmt::format("{}:{}: {}", path, number, cause.what()));
    }
  }
  if (!secrets_.empty() && (file.mode & S_IROTH) != 0) {
    throw BadOption(
        fmt::format("{0} holds a secret and can be read by others; run: chmod o-r {0}", path));
  }
}

std::string Settings::apply(std::string_view line) {
  const size_t equals = line.find('=');
  const std::string name(trimmed(line.substr(0, equals)));
  // What is no name is not quoted: it may be a password on a line of its own.
  if (equals == std::string_view::npos || name.empty() ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._") != std::string::npos) {
    throw BadOption("expected NAME=VALUE, with a name in lower case such as security.protocol");
  }
  const std::string value(trimmed(line.substr(equals + 1)));
  if (!value.empty() && holds_secret(std::string(line))) secrets_.push_back(value);
  set(name, value);
  // Settings have aliases, and values have spellings, so it is the effect that is checked.
  for (const Fixed& setting : fixed_) {
    if (value_of(setting.name) != setting.value) {
      throw BadOption(fmt::format("{} cannot be changed: {}", name, setting.reason));
    }
  }
  return name;
}

void Settings::set(const std::string& name, const std::string& value) {
  // With room for the whole value, since a secret that is cut short would not be recognised.
  std::string cause(value.size() + 512, '\0');
  const rd_kafka_conf_res_t result =
      rd_kafka_conf_set(conf_.get(), name.c_str(), value.c_str(), cause.data(), cause.size());
  if (result == RD_KAFKA_CONF_OK) return;
  if (result == RD_KAFKA_CONF_UNKNOWN) {
    const bool is_plainly_a_name = name.find('.') != std::string::npos;
    throw BadOption(is_plainly_a_name ? "librdkafka has no setting " + name
                                      : "librdkafka has no such setting");
  }
  cause.resize(cause.find_first_of(std::string_view("\n\0", 2)));
  throw BadOption(without_secrets(cause));
}

std::string Settings::value_of(const char* name) const {
  size_t size = 0;  // with the final NUL
  if (rd_kafka_conf_get(conf_.get(), name, nullptr, &size) != RD_KAFKA_CONF_OK) return "";
  std::string value(++size, '\0');
  rd_kafka_conf_get(conf_.get(), name, value.data(), &size);
  value.resize(value.find('\0'));
  return value;
}

std::string Settings::without_secrets(std::string text) const {
  constexpr std::string_view mask = "[secret]";
  for (const std::string& secret : secrets_) {
    for (size_t at = text.find(secret); at != std::string::npos;
         at = text.find(secret, at + mask.size())) {
      text.replace(at, secret.size(), mask);
    }
  }
  return text;
}

}  // namespace tessera::kafka
