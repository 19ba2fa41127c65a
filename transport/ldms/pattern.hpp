#pragma once

#include <regex.h>

#include <algorithm>
#include <string>

namespace tessera::ldms {

/// An unanchored POSIX extended expression, as LDMS uses them. The constructs that can take glibc
/// minutes or gigabytes are not valid.
class Pattern {
 public:
  explicit Pattern(const std::string& text)
      : valid_(is_cheap_to_compile(text) &&
               regcomp(&compiled_, text.c_str(), REG_EXTENDED | REG_NOSUB) == 0) {}
  Pattern(const Pattern&) = delete;
  Pattern& operator=(const Pattern&) = delete;
  ~Pattern() {
    if (valid_) regfree(&compiled_);
  }

  bool valid() const { return valid_; }
  bool matches(const std::string& name) const {
    return regexec(&compiled_, name.c_str(), 0, nullptr, 0) == 0;
  }

 private:
  /// glibc copies the repeated part for each count and each '+', so those must not multiply.
  static bool is_cheap_to_compile(const std::string& text) {
    const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
    const auto is_in = [](char letter, std::string_view set) {
      return set.find(letter) != set.npos;
    };
    size_t repeated_groups = 0;
    for (size_t at = 1; at < text.size(); ++at) {
      const char before = text[at - 1];
      if (before == '\\' && is_digit(text[at])) return false;
      if (is_in(text[at], "+*?") && is_in(before, "+*?}")) return false;
      if (is_in(text[at], "+*") && before == ')') ++repeated_groups;
      if (text[at] != '{') continue;
      const std::string count = text.substr(at, text.find('}', at) - at);
      const auto two_digits = [&](char one, char next) { return is_digit(one) && is_digit(next); };
      if (is_in(before, ")+*?}") ||
          std::adjacent_find(count.begin(), count.end(), two_digits) != count.end()) {
        return false;
      }
    }
    return text.size() <= 256 && repeated_groups <= 3;
  }

  regex_t compiled_{};
  bool valid_;
};

}  // namespace tessera::ldms
