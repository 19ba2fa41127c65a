#include "core/plugin/description.hpp"

#include <sys/stat.h>

#include <algorithm>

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
  const auto [bytes, ending] = ask_companion("tessera-host", {"--describe", name_of(role), path});
  if (!bytes) {
    return {.cause = path + (ending.empty() ? " hangs when it is loaded"
                                            : " crashes when it is loaded: its host " + ending),
            .broken = true};
  }
  auto answer = unpack<Answer>(*bytes);
  if (const auto* cause = std::get_if<std::string>(&answer)) throw UsageError(*cause);
  return std::get<Description>(std::move(answer));
}

struct Known {
  std::string file;  ///< Its path, role, inode and time of change.
  Description description;
};

/// What an earlier process has learnt, and what this one has been asked for.
std::vector<Known> remembered;
std::vector<Known> asked_for;

}  // namespace

Description describe_plugin(const std::string& path, PluginRole role) {
  struct stat status{};
  stat(path.c_str(), &status);
  const std::string file = fmt::format("{} {} {} {}.{}", path, name_of(role), status.st_ino,
                                       status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  if (const auto found = std::ranges::find(asked_for, file, &Known::file); found != asked_for.end())
    return found->description;
  const auto earlier = std::ranges::find(remembered, file, &Known::file);
  asked_for.push_back(earlier != remembered.end() ? *earlier : Known{file, ask_host(path, role)});
  return asked_for.back().description;
}

std::string save_descriptions() {
  // A missing library may be installed at any time, and a hang may have been the node's.
  std::vector<Known> good = asked_for;
  std::erase_if(good, [](const Known& known) { return !known.description.info; });
  return pack(good);
}

void restore_descriptions(std::string_view saved) {
  remembered = unpack<std::vector<Known>>(saved);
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
