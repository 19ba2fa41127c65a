// The primitives of every binary format: bytes, varints, little-endian words and strings.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "core/base/error.hpp"

namespace tessera {

constexpr size_t max_varint_size = 10;

constexpr uint64_t round_up(uint64_t number, uint64_t step) {
  return (number + step - 1) / step * step;
}

/// Maps a two's complement difference to a number that is small when its magnitude is.
constexpr uint64_t zigzag(uint64_t difference) {
  return difference << 1 ^ (0 - (difference >> 63));
}

constexpr uint64_t unzigzag(uint64_t coded) {
  return coded >> 1 ^ (0 - (coded & 1));
}

/// Writes at most max_varint_size bytes, and returns their end.
inline char* write_varint(char* out, uint64_t number) {
  for (; number >= 0x80; number >>= 7) *out++ = static_cast<char>(number | 0x80);
  *out++ = static_cast<char>(number);
  return out;
}

inline void put_varint(std::string& out, uint64_t number) {
  char bytes[max_varint_size];
  out.append(bytes, write_varint(bytes, number) - bytes);
}

template <class Word>
void put_word(std::string& out, Word word) {
  out.append(reinterpret_cast<const char*>(&word), sizeof word);
}

inline void put_string(std::string& out, std::string_view text) {
  put_varint(out, text.size());
  out += text;
}

/// Reads untrusted bytes: throws FormatError rather than pass their end.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes = {}) : rest_(bytes) {}

  bool empty() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

  std::string_view bytes(size_t count) {
    if (count > rest_.size()) refuse("a record is cut short");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  uint8_t byte() {
    if (rest_.empty()) refuse("a record is cut short");
    const auto first = static_cast<uint8_t>(rest_.front());
    rest_.remove_prefix(1);
    return first;
  }

  [[gnu::always_inline]] uint64_t varint() {
    uint64_t number = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint64_t next = byte();
      number |= (next & 0x7f) << shift;
      if (next < 0x80) return number;
    }
    refuse("a number is longer than 64 bits");
  }

  /// A count of things, refused before anything is allocated for them.
  size_t count(size_t limit, std::string_view things) {
    const uint64_t number = varint();
    if (number > limit) fail<FormatError>("{} {} are over the limit of {}", number, things, limit);
    return number;
  }

  template <class Word>
  Word word() {
    Word value;
    std::memcpy(static_cast<void*>(&value), bytes(sizeof value).data(), sizeof value);
    return value;
  }

  std::string_view string() { return bytes(varint()); }

 private:
  /// Out of line, so that the callers are small enough to be inlined.
  [[noreturn, gnu::cold, gnu::noinline]] static void refuse(const char* cause) {
    throw FormatError(cause);
  }

  std::string_view rest_;
};

}  // namespace tessera
