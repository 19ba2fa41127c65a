#include "core/config/plugin_files.hpp"

#include <algorithm>
#include <map>

#include "core/base/files.hpp"
#include "core/base/log.hpp"
#include "core/base/text.hpp"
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

ChosenPlugin choose_plugin(const ConfigValue& entry, PluginRole role,
                           const std::string& directory) {
  const ConfigValue plugin = entry.require("plugin");
  const std::string name = plugin.text();
  return plugin.with_location([&] {
    const std::string path = locate_plugin(name, directory);
    return ChosenPlugin{path, describe_plugin(path, role)};
  });
}

/// The items of an entry's `options`, each with its key.
std::vector<std::pair<std::string, ConfigValue>> options_of(const ConfigValue& entry) {
  std::vector<std::pair<std::string, ConfigValue>> items;
  if (const std::optional<ConfigValue> options = entry.find("options")) {
    for (const std::string& key : options->keys()) items.emplace_back(key, options->require(key));
  }
  return items;
}

const Option& option_for(const PluginInfo& plugin,
                         const std::pair<std::string, ConfigValue>& given) {
  return *given.second.with_location([&] { return &find_option(plugin, given.first); });
}

Settings read_settings(const ConfigValue& entry, const PluginInfo& plugin,
                       const std::string& directory) {
  Settings settings;
  for (const auto& given : options_of(entry)) {
    settings.push_back(read_setting(option_for(plugin, given), given.second, directory));
  }
  entry.find("options").value_or(entry).with_location([&] { complete_settings(plugin, settings); });
  return settings;
}

UncheckedOptions read_unchecked(const ConfigValue& entry, const std::string& directory) {
  UncheckedOptions options{.directory = directory};
  for (const auto& [key, value] : options_of(entry)) {
    std::vector<std::string> texts;
    for (const ConfigValue& item : value.items()) {
      texts.push_back(item.is_boolean() ? std::to_string(int{item.boolean()})
                                        : item.text_or_number());
    }
    options.words.push_back(key + "=" + join(texts, ","));
  }
  return options;
}

/// Only the names: the plugin, or the variables in the values, may exist on those nodes alone.
void check_for_other_nodes(const ConfigValue& file, const std::string& directory) {
  const std::vector<std::string> installed = installed_plugins();
  if (std::count(installed.begin(), installed.end(), file.require("plugin").text()) == 0) return;
  if (const auto info = choose_plugin(file, PluginRole::sampler, directory).description.info) {
    for (const auto& given : options_of(file)) option_for(*info, given);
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

void read_schedule(const ConfigValue& file, SamplerConfig& sampler) {
  if (const auto item = file.find("interval")) sampler.interval = item->duration(1ms, 24h);
  if (const auto item = file.find("timeout")) sampler.timeout = item->duration(10ms, 24h);
  if (const auto item = file.find("max_memory")) sampler.max_memory = item->size(8 << 20);
  if (const auto item = file.find("offset")) {
    sampler.offset = item->duration();
    if (sampler.offset >= sampler.interval || sampler.offset <= -sampler.interval) {
      item->refuse("it must be shorter than the interval");
    }
  }
}

/// Whether the file's `nodes`, if it has any, hold this one.
bool is_for(const ConfigValue& file, const std::string& producer) {
  const std::optional<ConfigValue> nodes = file.find("nodes");
  bool listed = !nodes;
  for (const ConfigValue& item : nodes ? nodes->items() : std::vector<ConfigValue>()) {
    const std::string list = item.text();
    listed = item.with_location([&] { return HostList(list).contains(producer); }) || listed;
  }
  return listed;
}

void read_sampler_file(const std::string& name, const std::string& path,
                       const std::string& directory, Config& config) {
  const ConfigValue file = ConfigValue::read_file(path);
  file.allow_keys({"plugin", "interval", "offset", "timeout", "enabled", "isolate", "max_memory",
                   "nodes", "options", "ldms"});
  if (name.size() > max_name_bytes || name.starts_with("tessera_")) {
    file.refuse(
        fmt::format("rename the file: an instance's name has at most {} bytes, and does "
                    "not begin with tessera_",
                    max_name_bytes));
  }
  if (const auto enabled = file.find("enabled"); enabled && !enabled->boolean()) {
    return config.skipped_files.push_back({path, "it is not enabled"});
  }
  SamplerConfig sampler{.name = name, .plugin = file.require("plugin").text()};
  read_schedule(file, sampler);
  const std::optional<ConfigValue> isolate = file.find("isolate");
  if (isolate) sampler.isolate = isolate->boolean();
  if (!is_for(file, config.pipeline.producer)) {
    check_for_other_nodes(file, directory);
    return config.skipped_files.push_back({path, "it is for other nodes"});
  }

  const auto [library, description] = choose_plugin(file, PluginRole::sampler, directory);
  sampler.path = library;
  if (description.info) {
    sampler.plugin = description.info->name;
    sampler.settings = read_settings(file, *description.info, directory);
    if (!isolate) sampler.isolate = (description.info->flags & TESSERA_ISOLATE) != 0;
  } else {
    // It must not keep the others from starting: it is tried again under supervision.
    log("{}: its options are not checked: {}", path, description.cause);
    if (description.broken) config.broken_plugins.push_back(library);
    sampler.unchecked = read_unchecked(file, directory);
    sampler.isolate = true;
  }
  if (config.samplers.size() == max_samplers) {
    file.refuse(fmt::format("a node runs at most {} samplers", max_samplers));
  }
  if (const auto item = file.find("ldms")) config.ldms_values.by_sampler.emplace(name, *item);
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
  for (const ConfigValue& entry : list.items()) {
    entry.allow_keys({"plugin", "name", "options"});
    const auto [library, description] = choose_plugin(entry, PluginRole::store, directory);
    if (!description.info) entry.require("plugin").refuse(description.cause);
    const PluginInfo& plugin = *description.info;
    const std::optional<ConfigValue> named = entry.find("name");
    const std::string name = named ? named->text() : plugin.name;
    const ConfigValue& culprit = named ? *named : entry;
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
