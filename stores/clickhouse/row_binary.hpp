// ClickHouse's RowBinary format: values one after another, with numbers in little-endian order,
// a varint before each text or array, and a byte before each nullable value.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

namespace tessera::clickhouse {

template <class Number>
  requires std::is_integral_v<Number>
void put(std::string& out, Number number) {
  out.append(reinterpret_cast<const char*>(&number), sizeof number);
}

/// The length of a text or an array.
inline void put_count(std::string& out, size_t count) {
  for (; count > 127; count /= 128) out += static_cast<char>(128 + count % 128);
  out += static_cast<char>(count);
}

inline void put(std::string& out, std::string_view text) {
  put_count(out, text.size());
  out += text;
}

inline void put_null(std::string& out) {
  out += '\1';
}

/// A nullable column's value that is not NULL.
template <class Value>
void put_present(std::string& out, const Value& value) {
  put(out += '\0', value);
}

/// Takes values from the front of a server's answer, which must outlive it.
class Values {
 public:
  explicit Values(std::string_view bytes) : rest_(bytes) {}

  bool empty() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

  std::string_view take(size_t bytes) {
    if (bytes > rest_.size()) malformed();
    rest_.remove_prefix(bytes);
    return {rest_.data() - bytes, bytes};
  }

  template <class Number = uint64_t>
  Number number() {
    Number value{};
    take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  /// The length of a text or an array.
  size_t count() {
    size_t size = 0;
    for (int shift = 0; shift < 35; shift += 7) {
      const size_t byte = number<uint8_t>();
      size |= byte % 128 << shift;
      if (byte < 128) return size;
    }
    malformed();
  }
  std::string_view text() { return take(count()); }
  std::string string() { return std::string(text()); }

  /// Takes the mark of a nullable value, and says whether a value follows.
  bool present() {
    const auto is_null = number<uint8_t>();
    if (is_null > 1) malformed();
    return is_null == 0;
  }

 private:
  [[noreturn]] static void malformed() {
    throw std::runtime_error("ClickHouse's answer is cut short, or is not what was asked for");
  }

  std::string_view rest_;
};

}  // namespace tessera::clickhouse
