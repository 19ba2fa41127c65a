// Splitting kernel text in place. Each take_*() removes what it returns from `text`.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

#include <tessera/text.hpp>
#include <tessera/utf8.hpp>

namespace tessera::samplers {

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

/// The number in a name such as "node12", if it is `prefix` and then a number.
template <class Number = uint64_t>
std::optional<Number> number_after(std::string_view prefix, std::string_view name) {
  return name.starts_with(prefix) ? to_number<Number>(name.substr(prefix.size())) : std::nullopt;
}

inline bool is_numbered(std::string_view name, std::string_view prefix) {
  return number_after(prefix, name).has_value();
}

/// Most of a sampler's own time goes here, so the usual case takes one pass. It is inlined, and has
/// one result, since GCC otherwise passes the optional through memory in a way that stalls the CPU.
[[gnu::always_inline]] inline std::optional<uint64_t> take_number(std::string_view& text) {
  constexpr ptrdiff_t most_safe_digits = 19;
  const char* start = text.begin();
  while (start != text.end() && *start == ' ') ++start;
  const char* end = start;
  uint64_t number = 0;
  for (; end != text.end() && *end >= '0' && *end <= '9'; ++end)
    number = number * 10 + (*end - '0');
  if (end != start && end - start <= most_safe_digits && (end == text.end() || is_blank(*end))) {
    text = {end, text.end()};
  } else if (const auto unusual = to_number(take_word(text))) {
    number = *unusual;
  } else {
    return std::nullopt;
  }
  return number;
}

template <class Number>
std::optional<Number> take_number(std::string_view& text) {
  return to_number<Number>(take_word(text));
}

}  // namespace tessera::samplers
