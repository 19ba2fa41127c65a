#include "transport/ldms/import/script.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/pasted_text.hpp"
#include "core/base/text.hpp"
#include "core/config/json_source.hpp"

namespace tessera::ldms::import {
namespace {

constexpr size_t max_word_bytes = 64 << 10;

bool is_blank(char letter) {
  return letter == ' ' || letter == '\t';
}

/// A '#' begins a comment only at the start of a word.
std::string_view without_comment(std::string_view line) {
  for (size_t at = line.find('#'); at != std::string_view::npos; at = line.find('#', at + 1)) {
    if (at == 0 || is_blank(line[at - 1])) return line.substr(0, at);
  }
  return line;
}

/// There is no quoting, but the command of an `env NAME=$(command)` may hold blanks.
Words split_words(std::string_view text) {
  Words words(1);
  int depth = 0;
  for (const char letter : text) {
    std::string& word = words.back();
    if (letter == '(' && (depth > 0 || (words[0] == "env" && word.ends_with('$')))) ++depth;
    if (letter == ')' && depth > 0) --depth;
    if (depth > 0 || !is_blank(letter)) {
      word += letter;
    } else if (!word.empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

}  // namespace

Line::Line(std::string place, std::string verb, Words words)
    : place_(std::move(place)),
      verb_(std::move(verb)),
      words_(std::move(words)),
      taken_(words_.size()) {}

Words Line::take_words() {
  taken_.assign(words_.size(), true);
  return words_;
}

std::optional<std::string> Line::take(const std::string& name) {
  for (size_t i = 0; i < words_.size(); ++i) {
    if (!words_[i].starts_with(name + "=")) continue;
    taken_[i] = true;
    return words_[i].substr(name.size() + 1);
  }
  return std::nullopt;
}

std::string Line::require(const std::string& name) {
  const std::optional<std::string> value = take(name);
  if (!value || value->empty()) refuse(fmt::format("{} needs {}=", verb_, name));
  return *value;
}

void Line::expand(const Variables& variables) {
  for (std::string& word : words_) {
    try {
      word = expanded(word, variables);
    } catch (const UsageError& cause) {
      refuse(cause.what());
    }
  }
}

void Line::refuse(const std::string& cause) const {
  fail<UsageError>("{}: {}", place_, cause);
}

void Line::notice(const std::string& text) {
  if (std::count(notices_.begin(), notices_.end(), text) == 0) notices_.push_back(text);
}

void Line::pass_over(const std::string& reason) {
  take_words();
  notice(fmt::format("{} is not translated: {}", verb_, reason));
}

Words Line::notices() const {
  Words all;
  for (const std::string& text : notices_) all.push_back(place_ + ": " + text);
  Words left;
  for (size_t i = 0; i < words_.size(); ++i) {
    if (!taken_[i]) left.push_back(words_[i]);
  }
  if (!left.empty()) {
    all.push_back(fmt::format("{}: Tessera has no such setting, so this is left out: {}", place_,
                              join(left, " ")));
  }
  return all;
}

std::string expanded(const std::string& text, const Variables& variables) {
  std::string result;
  size_t done = 0;
  for (size_t start = text.find("${"); start != std::string::npos; start = text.find("${", done)) {
    const size_t end = text.find('}', start);
    if (end == std::string::npos) throw UsageError("a '${' is not closed");
    const auto known = variables.find(text.substr(start + 2, end - start - 2));
    result.append(text, done, start - done);
    result += known != variables.end() ? known->second : text.substr(start, end + 1 - start);
    done = end + 1;
    if (result.size() > max_word_bytes)
      fail<UsageError>("a value grows past {} bytes", max_word_bytes);
  }
  return result.append(text, done);
}

std::vector<Line> parse_script(const std::string& path, std::string_view bytes) {
  const std::string text = with_plain_blanks(normalise_text(bytes, path));
  std::vector<Line> lines;
  std::string command;
  std::string place;
  size_t number = 0;
  for (const std::string& physical : split(text + "\n", '\n')) {
    ++number;
    if (command.empty()) place = fmt::format("{}:{}", path, number);
    const std::string_view content = without_comment(physical);
    if (content.find('\0') != std::string_view::npos) fail<UsageError>("{}: it is not text", place);
    const bool continues = content.size() == physical.size() && content.ends_with('\\');
    const std::string_view kept = trimmed(content);
    command.append(kept.substr(0, kept.size() - (kept.ends_with('\\') ? 1 : 0))) += ' ';
    if (continues) continue;
    Words words = split_words(std::exchange(command, ""));
    if (!words.empty()) lines.emplace_back(place, words[0], Words(words.begin() + 1, words.end()));
  }
  return lines;
}

}  // namespace tessera::ldms::import
