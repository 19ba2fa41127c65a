// Numbers as text, the same in every format.
#pragma once

#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <string>
#include <utility>

#include <tessera/cells.hpp>

namespace tessera {

/// Room for any number in decimal.
constexpr ptrdiff_t most_number_bytes = 32;

/// The decimal digits of each number below 10^4, one in each byte and the first in the lowest.
inline constexpr auto four_digits = [] {
  std::array<uint32_t, 10'000> table{};
  for (uint32_t n = 0; n < table.size(); ++n) {
    table[n] = n / 1000 | n / 100 % 10 << 8 | n / 10 % 10 << 16 | n % 10 << 24;
  }
  return table;
}();

/// The same for a number below 10^8.
inline uint64_t eight_digits(uint64_t number) {
  const auto narrow = static_cast<uint32_t>(number);
  return four_digits[narrow / 10'000] | uint64_t{four_digits[narrow % 10'000]} << 32;
}

/// Writes a number in decimal and returns its end, using up to most_number_bytes as room. It is the
/// csv store's main cost, and std::to_chars branches on every second digit.
[[gnu::always_inline]] inline char* put_unsigned(char* at, uint64_t number) {
  constexpr uint64_t group = 100'000'000;
  const auto put = [&at](uint64_t digits, int count) {
    digits |= 0x3030'3030'3030'3030;
    std::memcpy(at, &digits, sizeof digits);
    return at += count;
  };
  const auto put_leading = [&put](uint64_t part) __attribute__((always_inline)) {
    const uint64_t digits = eight_digits(part);
    const int zeros = std::countr_zero(digits | uint64_t{1} << 56) / 8;
    return put(digits >> 8 * zeros, 8 - zeros);
  };
  if (number < 10) return put(number, 1);
  if (number < group) return put_leading(number);
  if (number < group * group) {
    put_leading(number / group);
  } else {
    put_leading(number / group / group);
    put(eight_digits(number / group % group), 8);
  }
  return put(eight_digits(number % group), 8);
}

/// Writes the shortest decimal form that reads back as the same value, and returns its end.
inline char* put_number(char* at, Cells cells, size_t cell, Type type) {
  const auto put = [at](auto number) {
    return std::to_chars(at, at + most_number_bytes, number).ptr;
  };
  switch (widened(type)) {
    case Type::s64:
      return put(cells.as_signed(cell));
    case Type::f64:
      if (type == Type::f32) return put(static_cast<float>(cells.as_double(cell)));
      return put(cells.as_double(cell));
    default:
      return put_unsigned(at, cells.as_unsigned(cell));
  }
}

template <class Number>
void append_number(std::string& out, Number number) {
  char digits[most_number_bytes];
  if constexpr (std::is_integral_v<Number>) {
    if (std::cmp_greater_equal(number, 0)) {
      out.append(digits, put_unsigned(digits, number) - digits);
      return;
    }
  }
  out.append(digits, std::to_chars(std::begin(digits), std::end(digits), number).ptr - digits);
}

inline void append_number(std::string& out, Cells cells, size_t cell, Type type) {
  char digits[most_number_bytes];
  out.append(digits, put_number(digits, cells, cell, type) - digits);
}

/// An epoch as every format writes it: 16 hexadecimal digits.
inline void append_epoch(std::string& out, uint64_t epoch) {
  char digits[16];
  for (size_t i = sizeof digits; i-- > 0; epoch >>= 4) digits[i] = "0123456789abcdef"[epoch & 15];
  out.append(digits, sizeof digits);
}

}  // namespace tessera
