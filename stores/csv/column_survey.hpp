// Finding the type that holds all of a column's values exactly, where nothing declares one.
#pragma once

#include <algorithm>
#include <bit>
#include <utility>

#include <tessera/numbers.hpp>
#include <tessera/text.hpp>

namespace tessera::stores::csv {

/// Whether a type's range has the integer. A floating type must hold it without rounding.
template <class Integer>
bool holds_integer(Type type, Integer value) {
  if (widened(type) == Type::f64) {
    const uint64_t size = std::cmp_less(value, 0) ? -static_cast<uint64_t>(value) : value;
    const int digits = 64 - std::countl_zero(size) - std::countr_zero(size);
    return digits <= (type == Type::f32 ? 24 : 53);
  }
  const int bits = type == Type::u64 || type == Type::s64   ? 64
                   : type == Type::u32 || type == Type::s32 ? 32
                   : type == Type::u16 || type == Type::s16 ? 16
                                                            : 8;
  const bool is_signed = widened(type) == Type::s64;
  const uint64_t most = UINT64_MAX >> (64 - bits) >> (is_signed ? 1 : 0);
  return std::cmp_less_equal(value, most) &&
         std::cmp_greater_equal(value, is_signed ? -static_cast<int64_t>(most) - 1 : 0);
}

/// Calls take(element) for each element of an array that LDMS has packed into one field.
template <class Take>
void for_each_element(std::string_view packed, Take take) {
  const char separator = packed.find(',') != std::string_view::npos ? ',' : ':';
  while (!packed.empty()) take(take_until(packed, separator));
}

class ColumnSurvey {
 public:
  /// `is_text` says that the file marks the field as text.
  void see(std::string_view field, bool is_text) {
    longest_ = std::max(longest_, field.size());
    if (field.empty() && !is_text) return;
    ++values_;
    if (is_text || !see_number(trimmed(field))) ++texts_;
  }

  /// For a field that is an array if all of its elements are numbers.
  void see_packed(std::string_view field) {
    longest_ = std::max(longest_, field.size());
    size_t count = 0;
    bool are_numbers = true;
    for_each_element(field, [&](std::string_view element) {
      are_numbers = see_number(element) && are_numbers;
      ++count;
    });
    ++values_;
    if (!are_numbers || count == 0) ++texts_;
    if (are_numbers) elements_ = std::max(elements_, count);
  }

  void merge(const ColumnSurvey& other) {
    values_ += other.values_;
    texts_ += other.texts_;
    least_ = std::min(least_, other.least_);
    most_ = std::max(most_, other.most_);
    has_reals_ = has_reals_ || other.has_reals_;
    has_long_integers_ = has_long_integers_ || other.has_long_integers_;
  }

  /// Whether more than one value in `n` is no number.
  bool has_text_in(uint64_t n) const { return texts_ * n > values_; }
  size_t longest() const { return longest_; }
  /// Of the longest packed array. 0 if there is none.
  size_t elements() const { return elements_; }

  bool fits(Type type) const {
    if (widened(type) == Type::f64) return type == Type::f64 && !has_long_integers_;
    return !has_reals_ && holds_integer(type, least_) && holds_integer(type, most_);
  }

  /// Text if no type of number holds them all.
  Type number_type() const {
    for (const Type type : {Type::u64, Type::s64, Type::f64}) {
      if (fits(type)) return type;
    }
    return Type::text;
  }

 private:
  /// No writer puts a zero in front, so 007 is a name.
  bool see_number(std::string_view word) {
    const std::string_view digits = word.substr(word.starts_with('-') ? 1 : 0);
    if (digits.size() > 1 && digits[0] == '0' && digits[1] != '.') return false;
    if (const auto number = to_number<uint64_t>(word)) {
      most_ = std::max(most_, *number);
      has_long_integers_ = has_long_integers_ || !holds_integer(Type::f64, *number);
      return true;
    }
    if (const auto number = to_number<int64_t>(word); number && *number < 0) {
      least_ = std::min(least_, *number);
      has_long_integers_ = has_long_integers_ || !holds_integer(Type::f64, *number);
      return true;
    }
    const auto real = to_number<double>(word);
    if (!real) return false;
    if (digits.find_first_not_of("0123456789") == std::string_view::npos) {
      // Past 64 bits, only a double's own digits are a number. Others are an id.
      std::string written;
      append_number(written, *real);
      if (written != word) return false;
    }
    has_reals_ = true;
    return true;
  }

  uint64_t values_ = 0;
  uint64_t texts_ = 0;
  size_t longest_ = 0;
  size_t elements_ = 0;
  int64_t least_ = 0;
  uint64_t most_ = 0;
  bool has_reals_ = false;
  bool has_long_integers_ = false;  ///< That a double would round.
};

}  // namespace tessera::stores::csv
