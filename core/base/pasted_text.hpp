#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace tessera {

/// Text that was pasted from a web page or a document has blanks that look like plain ones, and
/// marks that cannot be seen. This makes the first plain, and removes the second.
inline std::string with_plain_blanks(std::string_view pasted) {
  constexpr std::pair<std::string_view, std::string_view> replacements[] = {
      {"\u00a0", " "}, {"\u202f", " "}, {"\u3000", " "}, {"\u200b", ""}, {"\ufeff", ""}};
  std::string text(pasted);
  for (const auto& [from, to] : replacements) {
    std::string replaced;
    size_t done = 0;
    for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, done)) {
      replaced.append(text, done, at - done).append(to);
      done = at + from.size();
    }
    text = std::move(replaced.append(text, done));
  }
  return text;
}

}  // namespace tessera
