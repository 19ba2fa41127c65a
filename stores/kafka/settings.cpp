#include "stores/kafka/settings.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>

#include <tessera/context.hpp>

#include "stores/common/settings_file.hpp"

namespace tessera::kafka {
namespace {

/// Looks at the whole line, since two settings may have been typed on one.
bool holds_secret(std::string line) {
  std::erase_if(line, [](char letter) { return letter == ' ' || letter == '\t'; });
  return std::ranges::any_of(
      std::initializer_list<const char*>{
          "password=", "passphrase=", "secret=", "key.pem=", "oauthbearer.config="},
      [&](const char* end_of_name) { return line.find(end_of_name) != std::string::npos; });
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
  const stores::SettingsFile file(path);
  // A setting can name a library to load, or a command to run.
  if ((file.mode & S_IWOTH) != 0) {
    throw BadOption(fmt::format("{0} can be written by others; run: chmod o-w {0}", path));
  }
  std::set<std::string> names;
  for (const auto& [number, line] : file.lines) {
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
