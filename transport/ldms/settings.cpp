#include "transport/ldms/settings.hpp"

#include <grp.h>
#include <pwd.h>

#include <algorithm>
#include <set>

#include "core/base/pack.hpp"
#include "core/base/text.hpp"
#include "core/config/host_list.hpp"
#include "core/config/site_key.hpp"
#include "transport/ldms/image_format.hpp"
#include "transport/ldms/stock_layouts.hpp"

namespace tessera::ldms {
namespace {

using Words = std::vector<std::string>;

constexpr size_t max_sources = 65'536;
constexpr int64_t max_cpus = 8192;

Words with_auth_keys(Words keys) {
  keys.insert(keys.end(), {"auth", "secret_file", "munge_socket"});
  return keys;
}

/// From the line secretword=VALUE of LDMS's own file, whose value ends at a blank or a '#'.
std::string read_secret(const std::string& path) {
  constexpr std::string_view key = "secretword";
  for (const std::string& line : split(read_secret_file(path), '\n')) {
    if (!line.starts_with(key)) continue;
    std::string_view value = trimmed(std::string_view(line).substr(key.size()));
    if (!value.starts_with('=')) continue;
    value = trimmed(value.substr(1));
    value = value.substr(0, value.find_first_of(" \t#"));
    if (value.size() < 8 || value.size() > 512) {
      fail<UsageError>("the secret in {} must have 8 to 512 characters", path);
    }
    return std::string(value);
  }
  fail<UsageError>("{} has no line secretword=VALUE", path);
}

/// Each key comes from `entry`, or else from the section.
Auth read_auth(const ConfigValue& entry, const ConfigValue& section, const std::string& directory) {
  const auto find = [&](const char* key) {
    const std::optional<ConfigValue> own = entry.is_object() ? entry.find(key) : std::nullopt;
    return own ? own : section.find(key);
  };
  const std::optional<ConfigValue> method = find("auth");
  if (!method) section.refuse("the key 'auth' is missing: say none, ovis or munge");
  Auth auth{method->text()};
  if (auth.method == "ovis") {
    const std::optional<ConfigValue> file = find("secret_file");
    if (!file) method->refuse("ovis needs secret_file, a file with a line secretword=VALUE");
    const std::string path = file->path(directory);
    auth.secret = file->with_location([&] { return read_secret(path); });
  } else if (auth.method == "munge") {
#ifndef TESSERA_MUNGE
    method->refuse("this Tessera was built without munge.h");
#endif
    if (const auto socket = find("munge_socket")) auth.munge_socket = socket->path(directory);
  } else if (auth.method != "none") {
    method->refuse(fmt::format("there is no method '{}'{}", auth.method,
                               suggestion(auth.method, {"none", "ovis", "munge"})));
  }
  return auth;
}

Listener read_listener(const ConfigValue& entry, const ConfigValue& section,
                       const std::string& directory) {
  if (entry.is_object()) entry.allow_keys(with_auth_keys({"address"}));
  const ConfigValue address = entry.is_object() ? entry.require("address") : entry;
  const std::string text = address.text();
  return {address.with_location([&] { return parse_endpoint(text); }),
          read_auth(entry, section, directory)};
}

/// HOSTLIST:PORT, or an IPv6 address in brackets and a port.
std::vector<Endpoint> parse_sources(const std::string& typed) {
  const size_t colon = typed.rfind(':');
  const std::string hosts = typed.substr(0, colon);
  if (colon == std::string::npos || hosts.find(':') != std::string::npos) {
    return {parse_endpoint(typed)};
  }
  std::vector<Endpoint> sources;
  for (const std::string& host : HostList(hosts).expand(max_sources)) {
    sources.push_back(parse_endpoint(host + typed.substr(colon)));
  }
  return sources;
}

Words read_words(const std::optional<ConfigValue>& list) {
  Words words;
  for (const ConfigValue& item : list ? list->items() : std::vector<ConfigValue>()) {
    for (std::string& word : split(item.text(), ',')) {
      if (std::count(words.begin(), words.end(), word) > 0)
        item.refuse("'" + word + "' is repeated");
      if (!word.empty()) words.push_back(std::move(word));
    }
  }
  if (list && words.empty()) list->refuse("the list is empty");
  return words;
}

Pull read_pull(const ConfigValue& entry, const ConfigValue& section, const std::string& directory,
               size_t& source_count) {
  entry.allow_keys(
      with_auth_keys({"from", "interval", "offset", "reconnect", "instances", "schemas"}));
  Pull pull{.auth = read_auth(entry, section, directory),
            .instances = read_words(entry.find("instances")),
            .schemas = read_words(entry.find("schemas"))};
  std::set<std::string> seen;
  for (const ConfigValue& item : entry.require("from").items()) {
    const std::string text = item.text();
    for (Endpoint& source : item.with_location([&] { return parse_sources(text); })) {
      if (!seen.insert(source.text()).second) item.refuse(source.text() + " is repeated");
      if (++source_count > max_sources) {
        item.refuse(fmt::format("a daemon pulls from at most {} sources", max_sources));
      }
      pull.from.push_back(std::move(source));
    }
  }
  if (pull.from.empty()) entry.require("from").refuse("the list is empty");
  if (const auto item = entry.find("interval")) pull.interval = item->duration(1ms, 24h);
  if (const auto item = entry.find("reconnect")) pull.reconnect = item->duration(10ms, 24h);
  // Samplers run on the tick, so a read on the tick would meet them at work.
  pull.offset = std::min<Nanos>(pull.interval / 4, 200ms);
  if (const auto item = entry.find("offset"))
    pull.offset = item->duration(-pull.interval, pull.interval);
  return pull;
}

/// A number, or a name that `find` knows.
template <class Find>
uint32_t read_id(const ConfigValue& item, Find find) {
  const std::string typed = item.text_or_number();
  if (typed.empty() || typed.size() > 9 ||
      typed.find_first_not_of("0123456789") != std::string::npos) {
    const std::optional<uint32_t> id = find(typed.c_str());
    if (!id) item.refuse(fmt::format("'{}' is neither a number nor a name on this machine", typed));
    return *id;
  }
  return static_cast<uint32_t>(std::stoul(typed));
}

Access read_access(const ConfigValue& section) {
  Access access;
  if (const auto item = section.find("uid")) {
    access.uid = read_id(*item, [](const char* name) {
      const passwd* user = getpwnam(name);
      return user != nullptr ? std::optional(user->pw_uid) : std::nullopt;
    });
  }
  if (const auto item = section.find("gid")) {
    access.gid = read_id(*item, [](const char* name) {
      const group* found = getgrnam(name);
      return found != nullptr ? std::optional(found->gr_gid) : std::nullopt;
    });
  }
  if (const auto item = section.find("perm")) {
    const std::string digits = item->text_or_number();
    if (digits.empty() || digits.size() > 4 ||
        digits.find_first_not_of("01234567") != std::string::npos) {
      item->refuse("expected an octal mode, such as \"0440\"");
    }
    access.perm = std::stoul(digits, nullptr, 8) & 0777;
  }
  return access;
}

LayoutChoice read_layout(const ConfigValue& entry, const SamplerConfig& sampler) {
  entry.allow_keys({"layout", "schema", "rows", "cpus"});
  const ConfigValue name = entry.require("layout");
  LayoutChoice choice{sampler.name, name.text(), name.text(), read_words(entry.find("rows"))};
  const StockLayout* layout = find_stock_layout(choice.layout);
  if (layout == nullptr) {
    Words names;
    for (const StockLayout& known : stock_layouts()) names.emplace_back(known.name);
    name.refuse(
        fmt::format("there is no layout '{}'{}", choice.layout, suggestion(choice.layout, names)));
  }
  if (layout->plugin != sampler.plugin) {
    name.refuse(fmt::format("this layout is for the plugin {}", layout->plugin));
  }
  if (const auto item = entry.find("schema")) {
    choice.schema = item->text();
    if (choice.schema.empty() || choice.schema.size() > image::max_schema_bytes ||
        choice.schema.starts_with("tessera_")) {
      item->refuse(
          fmt::format("a schema's name has 1 to {} bytes, and does not begin with tessera_",
                      image::max_schema_bytes));
    }
  }
  if (const auto item = entry.find("rows")) {
    if (!layout->has(Take::columns_by_row)) item->refuse("this layout makes no columns of rows");
    if (choice.rows.size() > 1000) item->refuse("it may name at most 1000 rows");
    for (const std::string& row : choice.rows) {
      if (row.size() > 200) item->refuse("a row's name has at most 200 bytes");
    }
  }
  if (const auto item = entry.find("cpus")) {
    if (!layout->has(Take::arrays_by_cpu)) item->refuse("this layout has no arrays by CPU");
    choice.cpus = static_cast<uint32_t>(item->integer(1, max_cpus));
  }
  return choice;
}

void read_section(const ConfigValue& section, const std::string& directory, Settings& settings,
                  ProcessConfig& process) {
  section.allow_keys(with_auth_keys({"listen", "pull", "uid", "gid", "perm"}));
  settings.access = read_access(section);
  if (const auto list = section.find("listen")) {
    for (const ConfigValue& entry : list->items()) {
      settings.listeners.push_back(read_listener(entry, section, directory));
      add_port(process, {Port::Service::ldms, settings.listeners.back().endpoint}, entry);
    }
  }
  if (const auto list = section.find("pull")) {
    size_t source_count = 0;
    for (const ConfigValue& entry : list->items()) {
      settings.pulls.push_back(read_pull(entry, section, directory, source_count));
    }
  }
  if (settings.listeners.empty() && settings.pulls.empty())
    section.refuse("it needs listen or pull");
}

}  // namespace

Settings configure(Config& config, const std::string& directory) {
  const auto [section, by_sampler] = std::exchange(config.ldms_values, {});
  Settings settings;
  if (section) read_section(*section, directory, settings, config.process);
  for (const SamplerConfig& sampler : config.samplers) {
    const auto entry = by_sampler.find(sampler.name);
    if (entry != by_sampler.end()) settings.layouts.push_back(read_layout(entry->second, sampler));
  }
  if (section || !settings.layouts.empty()) config.pipeline.ldms = pack(settings);
  return settings;
}

}  // namespace tessera::ldms
