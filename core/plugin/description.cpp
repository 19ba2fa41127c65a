#include "core/plugin/description.hpp"

#include <map>

#include "core/base/companion.hpp"
#include "core/base/pack.hpp"

namespace tessera {

// The host sends only the fields that checking a configuration needs.
inline auto members(PluginInfo& x) {
  return std::tie(x.name, x.options, x.flags);
}
inline auto members(Description& x) {
  return std::tie(x.info, x.cause);
}

namespace {

/// The description, or why the file is refused.
using Answer = std::variant<Description, std::string>;

Description ask_host(const std::string& path, PluginRole role) {
  const auto [bytes, has_crashed] =
      ask_companion("tessera-host", {"--describe", name_of(role), path});
  if (!bytes) {
    return {
        .cause = fmt::format("{} {} when it is loaded", path, has_crashed ? "crashes" : "hangs"),
        .broken = true};
  }
  auto answer = unpack<Answer>(*bytes);
  if (const auto* cause = std::get_if<std::string>(&answer)) throw UsageError(*cause);
  return std::get<Description>(std::move(answer));
}

}  // namespace

Description describe_plugin(const std::string& path, PluginRole role) {
  // Many files may name one plugin, and one that hangs takes seconds.
  static std::map<std::pair<std::string, PluginRole>, Description> known;
  if (const auto found = known.find({path, role}); found != known.end()) return found->second;
  return known[{path, role}] = ask_host(path, role);
}

void answer_description(const std::string& role, const std::string& path) {
  Answer answer;
  try {
    const Library library(path);
    library.require(role == name_of(PluginRole::store) ? PluginRole::store : PluginRole::sampler);
    answer = Description{library.info()};
  } catch (const Unavailable& cause) {
    answer = Description{.cause = cause.what()};
  } catch (const std::exception& cause) {
    answer = cause.what();
  }
  give_answer(pack(answer));
}

Settings check_options(const PluginInfo& plugin, const UncheckedOptions& options) {
  Settings settings;
  for (const std::string& word : options.words) {
    const size_t equals = word.find('=');
    settings.push_back(parse_setting(find_option(plugin, word.substr(0, equals)),
                                     word.substr(equals + 1), options.directory));
  }
  complete_settings(plugin, settings);
  return settings;
}

}  // namespace tessera
