// Checking the values given to a plugin's options. Every function throws UsageError.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <tessera/context.hpp>

namespace tessera {

struct Setting {
  std::string name;
  int64_t number = 0;
  std::vector<std::string> texts;

  bool operator==(const Setting&) const = default;
};
using Settings = std::vector<Setting>;

const char* name_of(OptionType type);

const Option& find_option(const PluginInfo& plugin, const std::string& name);

/// A value as typed: a list's items stand between commas. A relative path is taken from `base`.
Setting parse_setting(const Option& option, std::string_view typed, const std::string& base = "");

Setting list_setting(const Option& option, std::vector<std::string> items);

/// Adds the defaults, and refuses to go on without a required option.
void complete_settings(const PluginInfo& plugin, Settings& settings);

/// The complete settings for a command line's KEY=VALUE words.
Settings parse_settings(const PluginInfo& plugin, const std::vector<std::string>& words);

}  // namespace tessera
