#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <tessera/text.hpp>

namespace tessera {

/// The pieces between separators, trimmed. Empty text has no pieces.
std::vector<std::string> split(std::string_view text, char separator);

std::string join(const std::vector<std::string>& pieces, std::string_view separator);

std::string lowercase(std::string_view text);

/// Safe for a terminal or a log: control characters and stray bytes become \xNN.
std::string printable(std::string_view text);

/// Whether `text` matches any of the shell-style patterns.
bool matches_any(const std::vector<std::string>& patterns, const std::string& text);

/// The shell-style pattern that matches only `name`.
std::string pattern_for_name(std::string_view name);

/// "; did you mean 'X'?" if a candidate is close to `word`, and otherwise the list of them all.
std::string suggestion(std::string_view word, const std::vector<std::string>& candidates);

/// FNV-1a: the same in every process and release. Not for secrets.
uint64_t stable_hash(std::string_view bytes);

}  // namespace tessera
