#include "core/plugin/settings.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/files.hpp"
#include "core/base/pasted_text.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace tessera {
namespace {

bool is_set(const Settings& settings, const std::string& name) {
  return std::any_of(settings.begin(), settings.end(),
                     [&](const Setting& setting) { return setting.name == name; });
}

std::string format_number(const Option& option, int64_t number) {
  if (option.type == OptionType::boolean) return number != 0 ? "true" : "false";
  if (option.type == OptionType::duration) return format_duration(Nanos(number));
  return option.type == OptionType::size ? format_size(number) : std::to_string(number);
}

Setting number_setting(const Option& option, int64_t number) {
  if (option.minimum != 0 || option.maximum != 0) {
    const bool low = number < option.minimum;
    if (low || number > option.maximum) {
      fail<UsageError>("{} is out of range: the {} is {}", format_number(option, number),
                       low ? "least" : "most",
                       format_number(option, low ? option.minimum : option.maximum));
    }
  }
  return {option.name, number, {format_number(option, number)}};
}

/// Commas inside brackets or slashes belong to the item: eth[0,1] and cpu/event=1,umask=2/.
std::vector<std::string> split_items(std::string_view typed) {
  std::vector<std::string> items;
  bool open = false;
  for (std::string& piece : split(with_plain_blanks(typed), ',')) {
    if (open) {
      items.back() += "," + piece;
    } else {
      items.push_back(std::move(piece));
    }
    const std::string& item = items.back();
    const auto count = [&](char letter) { return std::count(item.begin(), item.end(), letter); };
    const size_t slash = item.find('/');
    const bool in_terms = count('/') == 1 && item.find('=') > slash &&
                          item.find('=') != std::string::npos && slash > 0;
    open = count('[') > count(']') || in_terms;
  }
  return items;
}

}  // namespace

const char* name_of(OptionType type) {
  static constexpr const char* names[] = {"text",     "list", "integer", "boolean",
                                          "duration", "size", "path"};
  return names[static_cast<size_t>(type)];
}

const Option& find_option(const PluginInfo& plugin, const std::string& name) {
  std::vector<std::string> names;
  for (const Option& option : plugin.options) {
    if (option.name == name) return option;
    names.push_back(option.name);
  }
  fail<UsageError>("plugin {} has no option '{}'{}", plugin.name, name, suggestion(name, names));
}

Setting parse_setting(const Option& option, std::string_view typed, const std::string& base) {
  switch (option.type) {
    case OptionType::text:
      return list_setting(option, {std::string(typed)});
    case OptionType::list:
      return list_setting(option, split_items(typed));
    case OptionType::path:
      if (typed.empty()) throw UsageError("the path is empty");
      return list_setting(option, {absolute_path(std::string(typed), base)});
    case OptionType::integer:
      return number_setting(option, parse_integer(typed));
    case OptionType::boolean:
      return number_setting(option, parse_boolean(typed) ? 1 : 0);
    case OptionType::duration:
      return number_setting(option, parse_duration(typed).count());
    case OptionType::size:
      return number_setting(option, parse_size(typed));
  }
  throw UsageError("the option has an unknown type");
}

Setting list_setting(const Option& option, std::vector<std::string> items) {
  const std::vector<std::string> choices = split(option.choices, '|');
  for (const std::string& item : items) {
    if (!choices.empty() && std::find(choices.begin(), choices.end(), item) == choices.end()) {
      fail<UsageError>("'{}' is not one of: {}", item, join(choices, ", "));
    }
  }
  return {option.name, 0, std::move(items)};
}

void complete_settings(const PluginInfo& plugin, Settings& settings) {
  for (const Option& option : plugin.options) {
    if (is_set(settings, option.name)) continue;
    if (option.required) {
      fail<UsageError>("plugin {} needs the option '{}' ({})", plugin.name, option.name,
                       option.help);
    }
    if (option.fallback) settings.push_back(parse_setting(option, *option.fallback));
  }
  // Settings that differ only in how they were written must compare equal.
  std::ranges::sort(settings, {}, &Setting::name);
}

Settings parse_settings(const PluginInfo& plugin, const std::vector<std::string>& words) {
  Settings settings;
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos) fail<UsageError>("'{}' is not of the form KEY=VALUE", word);
    const std::string name = word.substr(0, equals);
    const Option& option = find_option(plugin, name);
    if (is_set(settings, option.name)) fail<UsageError>("option '{}' is repeated", option.name);
    try {
      settings.push_back(parse_setting(option, word.substr(equals + 1)));
    } catch (const UsageError& cause) {
      fail<UsageError>("option '{}': {}", option.name, cause.what());
    }
  }
  complete_settings(plugin, settings);
  return settings;
}

}  // namespace tessera
