#include "transport/ldms/settings.hpp"

#include <grp.h>
#include <pwd.h>

#include <algorithm>
#include <set>

#include "core/base/pack.hpp"
#include "core/base/pasted_text.hpp"
#include "core/base/text.hpp"
#include "core/config/config_keys.hpp"
#include "core/config/host_list.hpp"
#include "core/config/keys.hpp"
#include "transport/ldms/image_format.hpp"
#include "transport/ldms/pattern.hpp"
#include "transport/ldms/stock_layouts.hpp"

namespace tessera::ldms {
namespace {

using Value = const ConfigValue&;
using Words = std::vector<std::string>;

constexpr size_t max_sources = 65'536;
constexpr int64_t max_cpus = 8192;

/// The keys that say how to authenticate. An entry takes those that it lacks from its section.
struct AuthValues {
  std::optional<ConfigValue> method;
  std::optional<ConfigValue> secret_file;
  std::optional<ConfigValue> munge_socket;

  /// Returns `keys` and these, whose values are then kept here.
  ConfigKeys added_to(ConfigKeys keys) {
    keys.insert(keys.end(),
                {{"auth", method}, {"secret_file", secret_file}, {"munge_socket", munge_socket}});
    return keys;
  }
};

/// What the entries of the section `ldms` share.
struct Section {
  const ConfigValue& object;
  const std::string& directory;
  AuthValues auth;
};

/// Reads the line secretword=VALUE of LDMS's own file, whose value ends at a blank or a '#'.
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

Auth read_auth(const AuthValues& own, const Section& section) {
  const auto find = [&](std::optional<ConfigValue> AuthValues::* key) {
    return own.*key ? own.*key : section.auth.*key;
  };
  const std::optional<ConfigValue> method = find(&AuthValues::method);
  if (!method) section.object.refuse("the key 'auth' is missing: say none, ovis or munge");
  Auth auth{method->text()};
  if (auth.method == "ovis") {
    const std::optional<ConfigValue> file = find(&AuthValues::secret_file);
    if (!file) method->refuse("ovis needs secret_file, a file with a line secretword=VALUE");
    const std::string path = file->path(section.directory);
    auth.secret = file->with_location([&] { return read_secret(path); });
  } else if (auth.method == "munge") {
#ifndef TESSERA_MUNGE
    method->refuse("this Tessera was built without munge.h");
#endif
    if (const auto socket = find(&AuthValues::munge_socket))
      auth.munge_socket = socket->path(section.directory);
  } else if (auth.method != "none") {
    method->refuse(fmt::format("there is no method '{}'{}", auth.method,
                               suggestion(auth.method, {"none", "ovis", "munge"})));
  }
  return auth;
}

Listener read_listener(const ConfigValue& entry, const Section& section) {
  std::optional<ConfigValue> address = entry;
  AuthValues auth;
  if (entry.is_object())
    read_keys(entry, auth.added_to({{"address", address, ConfigKey::Need::required}}));
  const std::string text = address->text();
  return {address->with_location([&] { return parse_endpoint(text); }), read_auth(auth, section)};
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

Words read_words(const ConfigValue& list) {
  Words words;
  for (const ConfigValue& item : list.items()) {
    for (std::string& word : split(with_plain_blanks(item.text()), ',')) {
      if (std::count(words.begin(), words.end(), word) > 0)
        item.refuse("'" + word + "' is repeated");
      if (!word.empty()) words.push_back(std::move(word));
    }
  }
  if (words.empty()) list.refuse("the list is empty");
  return words;
}

/// `source_count` counts the sources of all entries.
std::vector<Endpoint> read_sources(const ConfigValue& list, size_t& source_count) {
  std::vector<Endpoint> sources;
  std::set<std::string> seen;
  for (const ConfigValue& item : list.items()) {
    const std::string text = item.text();
    for (Endpoint& source : item.with_location([&] { return parse_sources(text); })) {
      if (!seen.insert(source.text()).second) item.refuse(source.text() + " is repeated");
      if (++source_count > max_sources) {
        item.refuse(fmt::format("a daemon pulls from at most {} sources", max_sources));
      }
      sources.push_back(std::move(source));
    }
  }
  if (sources.empty()) list.refuse("the list is empty");
  return sources;
}

std::vector<CounterPattern> read_counters(const ConfigValue& list) {
  std::vector<CounterPattern> patterns;
  for (const std::string& word : read_words(list))
    patterns.push_back(list.with_location([&] { return parse_counter_pattern(word); }));
  return patterns;
}

Words read_subscriptions(const ConfigValue& list, bool are_patterns) {
  Words names;
  for (const ConfigValue& item : list.items()) {
    const std::string name(trimmed(with_plain_blanks(item.text())));
    if (name.empty() || name.size() > 255) item.refuse("a name has 1 to 255 bytes");
    if (are_patterns && !Pattern(name).valid())
      item.refuse(
          fmt::format("'{}' is no extended regular expression; \".*\" stands for all", name));
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names;
}

Pull read_pull(const ConfigValue& entry, const Section& section, size_t& source_count) {
  Pull pull;
  AuthValues auth;
  std::optional<Nanos> offset;
  read_keys(
      entry,
      auth.added_to({
          {"from", [&](Value value) { pull.from = read_sources(value, source_count); },
           ConfigKey::Need::required},
          {"interval", [&](Value value) { pull.interval = value.duration(1ms, 24h); }},
          {"offset", [&](Value value) { offset = value.duration(-pull.interval, pull.interval); }},
          {"reconnect", [&](Value value) { pull.reconnect = value.duration(10ms, 24h); }},
          {"instances", [&](Value value) { pull.instances = read_words(value); }},
          {"schemas", [&](Value value) { pull.schemas = read_words(value); }},
          {"counters", [&](Value value) { pull.counters = read_counters(value); }},
          {"sets", [&](Value value) { pull.wants_sets = value.boolean(); }},
          {"streams", [&](Value value) { pull.streams = read_subscriptions(value, false); }},
          {"messages", [&](Value value) { pull.messages = read_subscriptions(value, true); }},
      }));
  pull.auth = read_auth(auth, section);
  if (!pull.wants_sets && pull.streams.empty() && pull.messages.empty())
    entry.refuse("without sets, it needs streams or messages");
  // Samplers run on the tick, so a read on the tick would find samples half written.
  pull.offset = offset.value_or(std::min<Nanos>(pull.interval / 4, 200ms));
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

uint32_t read_uid(const ConfigValue& value) {
  return read_id(value, [](const char* name) {
    const passwd* user = getpwnam(name);
    return user != nullptr ? std::optional(user->pw_uid) : std::nullopt;
  });
}

uint32_t read_gid(const ConfigValue& value) {
  return read_id(value, [](const char* name) {
    const group* found = getgrnam(name);
    return found != nullptr ? std::optional(found->gr_gid) : std::nullopt;
  });
}

uint32_t read_mode(const ConfigValue& value) {
  const std::string digits = value.text_or_number();
  if (digits.empty() || digits.size() > 4 ||
      digits.find_first_not_of("01234567") != std::string::npos) {
    value.refuse("expected an octal mode, such as \"0440\"");
  }
  return std::stoul(digits, nullptr, 8) & 0777;
}

const StockLayout& read_stock_layout(const ConfigValue& value, const std::string& plugin) {
  const std::string name = value.text();
  const StockLayout* layout = find_stock_layout(name);
  if (layout == nullptr) {
    Words names;
    for (const StockLayout& known : stock_layouts()) names.emplace_back(known.name);
    value.refuse(fmt::format("there is no layout '{}'{}", name, suggestion(name, names)));
  }
  if (layout->plugin != plugin) {
    value.refuse(fmt::format("this layout is for the plugin {}", layout->plugin));
  }
  return *layout;
}

std::string read_schema_name(const ConfigValue& value) {
  std::string name = value.text();
  if (name.empty() || name.size() > image::max_schema_bytes || name.starts_with("tessera_")) {
    value.refuse(fmt::format("a schema's name has 1 to {} bytes, and does not begin with tessera_",
                             image::max_schema_bytes));
  }
  return name;
}

Words read_rows(const ConfigValue& list, const StockLayout& layout) {
  Words rows = read_words(list);
  if (!layout.has(Take::columns_by_row)) list.refuse("this layout makes no columns of rows");
  if (rows.size() > 1000) list.refuse("it may name at most 1000 rows");
  for (const std::string& row : rows) {
    if (row.size() > 200) list.refuse("a row's name has at most 200 bytes");
  }
  return rows;
}

Words read_columns(const ConfigValue& list) {
  Words columns = read_words(list);
  if (columns.size() > 2000) list.refuse("it may name at most 2000 columns");
  for (const std::string& column : columns) {
    if (std::ranges::count(columns, column) > 1) list.refuse("it names " + column + " twice");
  }
  return columns;
}

uint32_t read_cpu_count(const ConfigValue& value, const StockLayout& layout) {
  if (!layout.has(Take::arrays_by_cpu)) value.refuse("this layout has no arrays by CPU");
  return static_cast<uint32_t>(value.integer(1, max_cpus));
}

LayoutChoice read_layout(const ConfigValue& entry, const SamplerConfig& sampler) {
  LayoutChoice choice{.instance = sampler.name};
  const StockLayout* layout = nullptr;
  const auto choose_layout = [&](Value value) {
    layout = &read_stock_layout(value, sampler.plugin);
    choice.schema = choice.layout = value.text();
  };
  read_keys(entry, {
                       {"layout", choose_layout, ConfigKey::Need::required},
                       {"schema", [&](Value value) { choice.schema = read_schema_name(value); }},
                       {"rows", [&](Value value) { choice.rows = read_rows(value, *layout); }},
                       {"cpus", [&](Value value) { choice.cpus = read_cpu_count(value, *layout); }},
                       {"columns", [&](Value value) { choice.columns = read_columns(value); }},
                   });
  if (layout->has(Take::chosen_list) == choice.columns.empty())
    entry.refuse(choice.columns.empty() ? "this layout needs \"columns\""
                                        : "this layout has its own columns");
  return choice;
}

void read_section(const ConfigValue& object, const std::string& directory, Settings& settings,
                  ProcessConfig& process) {
  Section section{object, directory};
  const auto read_listeners = [&](Value list) {
    for (const ConfigValue& entry : list.items()) {
      settings.listeners.push_back(read_listener(entry, section));
      add_port(process, {Port::Service::ldms, settings.listeners.back().endpoint}, entry);
    }
  };
  const auto read_pulls = [&](Value list) {
    size_t source_count = 0;
    for (const ConfigValue& entry : list.items()) {
      settings.pulls.push_back(read_pull(entry, section, source_count));
    }
  };
  read_keys(object,
            section.auth.added_to({
                {"listen", read_listeners},
                {"pull", read_pulls},
                {"events", [&](Value value) { settings.takes_events = value.boolean(); }},
                {"events_per_second",
                 [&](Value value) { settings.events_per_second = value.integer(1, 1'000'000); }},
                {"uid", [&](Value value) { settings.access.uid = read_uid(value); }},
                {"gid", [&](Value value) { settings.access.gid = read_gid(value); }},
                {"perm", [&](Value value) { settings.access.perm = read_mode(value); }},
            }));
  if (settings.listeners.empty() && settings.pulls.empty())
    object.refuse("it needs listen or pull");
}

Settings for_digest(Settings settings) {
  for (Listener& listener : settings.listeners) listener.endpoint.host = listener.auth.secret = "";
  for (Pull& pull : settings.pulls) pull.auth.secret.clear();
  return settings;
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
  if (section || !settings.layouts.empty()) {
    config.pipeline.ldms = pack(settings);
    config.ldms_for_digest = pack(for_digest(settings));
  }
  return settings;
}

}  // namespace tessera::ldms
