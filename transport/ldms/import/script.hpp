// ldmsd's configuration language, as lines of a verb and NAME=VALUE words. Nothing in it is run.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tessera::ldms::import {

using Words = std::vector<std::string>;
using Variables = std::map<std::string, std::string>;

/// One command. It remembers what was taken from it, so that the rest can be reported.
class Line {
 public:
  /// `place` is FILE:LINE.
  Line(std::string place, std::string verb, Words words);

  const std::string& verb() const { return verb_; }
  /// All of them, which then count as taken.
  Words take_words();
  /// The first value of an attribute.
  std::optional<std::string> take(const std::string& name);
  std::string require(const std::string& name);

  /// Replaces each ${NAME} that is one of these. Others stay, for Tessera to replace.
  void expand(const Variables& variables);

  /// Throws UsageError "FILE:LINE: cause".
  [[noreturn]] void refuse(const std::string& cause) const;
  void notice(const std::string& text);
  /// Says why the whole line has no equivalent.
  void pass_over(const std::string& reason);

  /// Each as "FILE:LINE: text", with one for the words that nobody took.
  Words notices() const;

 private:
  std::string place_;
  std::string verb_;
  Words words_;
  std::vector<bool> taken_;
  Words notices_;
};

constexpr size_t max_script_bytes = 32 << 20;

/// Throws UsageError.
std::vector<Line> parse_script(const std::string& path, std::string_view bytes);

/// Replaces each ${NAME} that is one of these.
std::string expanded(const std::string& text, const Variables& variables);

inline bool has_variable(const std::string& text) {
  return text.find("${") != std::string::npos;
}

}  // namespace tessera::ldms::import
