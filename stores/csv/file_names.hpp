// The parts of the csv store's file names.
#pragma once

#include <string>
#include <string_view>

#include <tessera/numbers.hpp>

namespace tessera::stores {

/// 16 hexadecimal digits that stand for `bytes`, alike in every release (FNV-1a).
inline std::string digest(std::string_view bytes) {
  uint64_t state = 14'695'981'039'346'656'037U;
  for (const char byte : bytes) {
    state ^= static_cast<uint8_t>(byte);
    state *= 1'099'511'628'211U;
  }
  std::string digits;
  append_epoch(digits, state);
  return digits;
}

inline bool is_word_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
         (letter >= '0' && letter <= '9') || letter == '_';
}

/// At most 100 letters, digits, '_' and '-', which neither a path nor a shell gives a meaning.
inline std::string safe_name(std::string_view name) {
  std::string safe(name.substr(0, 100));
  for (char& letter : safe) {
    if (!is_word_letter(letter) && (letter != '-' || &letter == &safe[0])) letter = '_';
  }
  return safe;
}

}  // namespace tessera::stores
