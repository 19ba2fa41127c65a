#include "core/config/plugin_files.hpp"

#include <algorithm>
#include <map>

#include "core/base/files.hpp"
#include "core/base/log.hpp"
#include "core/base/text.hpp"
#include "core/config/config_keys.hpp"
#include "core/config/host_list.hpp"
#include "core/plugin/description.hpp"

namespace tessera {
namespace {

constexpr std::string_view extension = ".json";
constexpr size_t max_name_bytes = 128;

Setting read_setting(const Option& option, const ConfigValue& item, const std::string& directory) {
  if (option.type == OptionType::list && item.is_list()) {
    std::vector<std::string> texts;
    for (const ConfigValue& element : item.items()) texts.push_back(element.text_or_number());
    return item.with_location([&] { return list_setting(option, std::move(texts)); });
  }
  std::string typed;
  if (option.type == OptionType::integer) {
    typed = std::to_string(item.integer());
  } else if (option.type == OptionType::boolean) {
    typed = item.boolean() ? "true" : "false";
  } else {
    const bool only_text = option.type == OptionType::text || option.type == OptionType::path;
    typed = only_text ? item.text() : item.text_or_number();
  }
  return item.with_location([&] { return parse_setting(option, typed, directory); });
}

struct ChosenPlugin {
  std::string path;
  Description description;
};

ChosenPlugin choose_plugin(const ConfigValue& plugin, PluginRole role,
                           const std::string& directory) {
  const std::string name = plugin.text();
  return plugin.with_location([&] {
    const std::string path = locate_plugin(name, directory);
    return ChosenPlugin{path, describe_plugin(path, role)};
  });
}

/// The keys of a sampler's file or a store's entry that choose the plugin and set its options.
struct PluginEntry {
  ConfigValue object;
  std::optional<ConfigValue> plugin;
  std::optional<ConfigValue> options;
};

/// The values in an entry's `options`, each with its key.
std::vector<std::pair<std::string, ConfigValue>> options_of(const PluginEntry& entry) {
  std::vector<std::pair<std::string, ConfigValue>> values;
  if (!entry.options) return values;
  for (const std::string& key : entry.options->keys())
    values.emplace_back(key, entry.options->require(key));
  return values;
}

const Option& option_for(const PluginInfo& plugin,
                         const std::pair<std::string, ConfigValue>& given) {
  return *given.second.with_location([&] { return &find_option(plugin, given.first); });
}

Settings read_settings(const PluginEntry& entry, const PluginInfo& plugin,
                       const std::string& directory) {
  Settings settings;
  for (const auto& given : options_of(entry)) {
    settings.push_back(read_setting(option_for(plugin, given), given.second, directory));
  }
  entry.options.value_or(entry.object).with_location([&] { complete_settings(plugin, settings); });
  return settings;
}

UncheckedOptions read_unchecked(const PluginEntry& entry, const std::string& directory) {
  UncheckedOptions options{.directory = directory};
  for (const auto& [key, value] : options_of(entry)) {
    std::vector<std::string> texts;
    for (const ConfigValue& item : value.items()) {
      texts.push_back(item.is_boolean() ? std::to_string(int{item.boolean()})
                                        : item.text_or_number());
    }
    options.words.push_back(key + "=" + join(texts, ","));
  }
  std::ranges::sort(options.words);
  return options;
}

/// Checks only the options' names, since the plugin or the variables in the values may exist on
/// those nodes alone.
void check_for_other_nodes(const PluginEntry& entry, const std::string& directory) {
  const std::vector<std::string> installed = installed_plugins();
  if (std::count(installed.begin(), installed.end(), entry.plugin->text()) == 0) return;
  if (const auto info =
          choose_plugin(*entry.plugin, PluginRole::sampler, directory).description.info) {
    for (const auto& given : options_of(entry)) option_for(*info, given);
  }
}

bool is_leftover(const std::string& name) {
  return matches_any(
      {".*", "#*", "*~", "*.rpmnew", "*.rpmsave", "*.rpmorig", "*.json.dpkg-*", "*.json.ucf-*",
       "*.bak", "*.old", "*.orig", "*.rej", "*.swp", "*.tmp", "*.disabled", "*.example", "README*"},
      name);
}

/// The plugin files by instance name. One in a later folder replaces one in an earlier.
std::map<std::string, std::string> find_files(const std::string& directory,
                                              const std::string& own_folder, Config& config) {
  std::map<std::string, std::string> files;
  for (const std::string& folder :
       {directory + "/plugins.d", own_folder + "/plugins.d", own_folder}) {
    for (const std::string& name : list_directory(folder)) {
      const std::string path = folder + "/" + name;
      if (folder == own_folder && (name == "tesserad.json" || name == "plugins.d")) continue;
      if (is_leftover(name) || !name.ends_with(extension)) {
        config.skipped_files.push_back({path, "its name is not NAME.json", !is_leftover(name)});
        continue;
      }
      std::string& chosen = files[name.substr(0, name.size() - extension.size())];
      if (!chosen.empty()) config.skipped_files.push_back({chosen, "replaced by " + path});
      chosen = path;
    }
  }
  return files;
}

Nanos read_offset(const ConfigValue& value, Nanos interval) {
  const Nanos offset = value.duration();
  if (offset >= interval || offset <= -interval)
    value.refuse("it must be shorter than the interval");
  return offset;
}

/// Whether any of the host lists holds `producer`. Each list is checked all the same.
bool lists_node(const ConfigValue& nodes, const std::string& producer) {
  bool listed = false;
  for (const ConfigValue& item : nodes.items()) {
    const std::string list = item.text();
    listed = item.with_location([&] { return HostList(list).contains(producer); }) || listed;
  }
  return listed;
}

void read_sampler_file(const std::string& name, const std::string& path,
                       const std::string& directory, Config& config) {
  using Value = const ConfigValue&;
  const ConfigValue file = ConfigValue::read_file(path);
  SamplerConfig sampler{.name = name};
  PluginEntry entry{file};
  std::optional<bool> isolate;
  bool is_for_this_node = true;
  std::optional<ConfigValue> enabled;
  std::optional<ConfigValue> ldms;
  const ConfigKeys keys = {
      {"plugin", entry.plugin, ConfigKey::Need::required},
      {"interval", [&](Value value) { sampler.interval = value.duration(1ms, 24h); }},
      {"offset", [&](Value value) { sampler.offset = read_offset(value, sampler.interval); }},
      {"timeout", [&](Value value) { sampler.timeout = value.duration(10ms, 24h); }},
      {"enabled", enabled},
      {"isolate", [&](Value value) { isolate = value.boolean(); }},
      {"max_memory", [&](Value value) { sampler.max_memory = value.size(8 << 20); }},
      {"nodes",
       [&](Value value) { is_for_this_node = lists_node(value, config.pipeline.producer); }},
      {"options", entry.options},
      {"ldms", ldms},
  };
  // The values in a file that is not enabled are not read: its variables may be unset.
  find_keys(file, keys);
  if (name.size() > max_name_bytes || name.starts_with("tessera_")) {
    file.refuse(
        fmt::format("rename the file: an instance's name has at most {} bytes, and does "
                    "not begin with tessera_",
                    max_name_bytes));
  }
  if (enabled && !enabled->boolean()) {
    return config.skipped_files.push_back({path, "it is not enabled"});
  }
  read_keys(file, keys);
  sampler.plugin = entry.plugin->text();
  if (!is_for_this_node) {
    check_for_other_nodes(entry, directory);
    return config.skipped_files.push_back({path, "it is for other nodes"});
  }

  const auto [library, description] = choose_plugin(*entry.plugin, PluginRole::sampler, directory);
  sampler.path = library;
  if (description.info) {
    sampler.plugin = description.info->name;
    sampler.settings = read_settings(entry, *description.info, directory);
    sampler.isolate = isolate.value_or((description.info->flags & TESSERA_ISOLATE) != 0);
  } else {
    // A plugin that cannot be loaded must not keep the others from starting. Its host tries again.
    log("{}: its options are not checked: {}", path, description.cause);
    if (description.broken) config.broken_plugins.push_back(library);
    sampler.unchecked = read_unchecked(entry, directory);
    sampler.isolate = true;
  }
  if (config.samplers.size() == max_samplers) {
    file.refuse(fmt::format("a node runs at most {} samplers", max_samplers));
  }
  if (ldms) config.ldms_values.by_sampler.emplace(name, *ldms);
  config.samplers.push_back(std::move(sampler));
}

}  // namespace

void read_sampler_files(const std::string& directory, const std::string& own_folder,
                        Config& config) try {
  for (const auto& [name, path] : find_files(directory, own_folder, config)) {
    read_sampler_file(name, path, directory, config);
  }
} catch (const std::system_error& cause) {
  throw UsageError(cause.what());
}

std::vector<StoreConfig> read_stores(const ConfigValue& list, const std::string& directory) {
  std::vector<StoreConfig> stores;
  for (const ConfigValue& item : list.items()) {
    PluginEntry entry{item};
    std::optional<ConfigValue> named;
    read_keys(item, {{"plugin", entry.plugin, ConfigKey::Need::required},
                     {"name", named},
                     {"options", entry.options}});
    const auto [library, description] = choose_plugin(*entry.plugin, PluginRole::store, directory);
    if (!description.info) entry.plugin->refuse(description.cause);
    const PluginInfo& plugin = *description.info;
    const std::string name = named ? named->text() : plugin.name;
    const ConfigValue& culprit = named ? *named : item;
    if (name.empty() || name.size() > max_name_bytes || name.find('/') != std::string::npos ||
        name == "forward") {
      culprit.refuse(fmt::format(
          "a store's name has 1 to {} bytes and no '/', and is not 'forward'", max_name_bytes));
    }
    if (std::any_of(stores.begin(), stores.end(),
                    [&](auto& store) { return store.name == name; })) {
      culprit.refuse(fmt::format("two stores are named '{}'; give each its own \"name\"", name));
    }
    stores.push_back({name, plugin.name, library, read_settings(entry, plugin, directory)});
  }
  return stores;
}

}  // namespace tessera
