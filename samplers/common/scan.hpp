// Splitting kernel text in place. Each take_*() removes what it returns from `text`.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace tessera::samplers {

constexpr bool is_blank(char letter) {
  return letter == ' ' || letter == '\t' || letter == '\r' || letter == '\n';
}

inline std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

/// All up to the next `separator`, which is dropped, or up to the end.
inline std::string_view take_until(std::string_view& text, char separator) {
  const size_t end = text.find(separator);
  const std::string_view piece = text.substr(0, end);
  text.remove_prefix(end == std::string_view::npos ? text.size() : end + 1);
  return piece;
}

inline std::string_view take_line(std::string_view& text) {
  return take_until(text, '\n');
}

/// The next run of characters between blanks. Empty at the end.
inline std::string_view take_word(std::string_view& text) {
  const char* start = text.begin();
  while (start != text.end() && is_blank(*start)) ++start;
  const char* end = start;
  while (end != text.end() && !is_blank(*end)) ++end;
  text = {end, text.end()};
  return {start, end};
}

/// Nothing unless the whole word is a decimal number that fits.
template <class Number = uint64_t>
std::optional<Number> to_number(std::string_view word) {
  Number number{};
  const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
  if (error != std::errc() || end != word.end()) return std::nullopt;
  return number;
}

template <class Number = uint64_t>
std::optional<Number> take_number(std::string_view& text) {
  return to_number<Number>(take_word(text));
}

}  // namespace tessera::samplers
