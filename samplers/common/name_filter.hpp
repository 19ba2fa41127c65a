#pragma once

#include <fnmatch.h>

#include <algorithm>
#include <string>
#include <vector>

#include <tessera/context.hpp>

namespace tessera::samplers {

/// The options `include` and `exclude`: shell-style patterns that choose rows by name.
class NameFilter {
 public:
  /// `things` is what the names stand for, such as "interfaces".
  static std::vector<Option> options(const std::string& things) {
    return {{"include", OptionType::list, "Patterns of the " + things + " to read; unset for all"},
            {"exclude", OptionType::list, "Patterns of the " + things + " to leave out"}};
  }

  explicit NameFilter(Context context)
      : include_(context.list("include")), exclude_(context.list("exclude")) {}

  bool passes(std::string_view name) const {
    return (include_.empty() || matches(include_, name)) && !matches(exclude_, name);
  }

  /// For a thing with two names: a pattern may match either.
  bool passes(std::string_view name, std::string_view alias) const {
    return (include_.empty() || matches(include_, name) || matches(include_, alias)) &&
           !matches(exclude_, name) && !matches(exclude_, alias);
  }

 private:
  static bool matches(const std::vector<std::string>& patterns, std::string_view name) {
    if (patterns.empty()) return false;
    char terminated[256];
    terminated[name.copy(terminated, sizeof terminated - 1)] = '\0';
    return std::any_of(patterns.begin(), patterns.end(), [&](const std::string& pattern) {
      return fnmatch(pattern.c_str(), terminated, 0) == 0;
    });
  }

  std::vector<std::string> include_;
  std::vector<std::string> exclude_;
};

}  // namespace tessera::samplers
