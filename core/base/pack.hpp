// Turns plain structures into bytes and back, for messages between Tessera's own processes.
// All of a structure's fields are packed, unless an overload of `members(T&)` chooses others.
#pragma once

#include <optional>
#include <tuple>
#include <variant>
#include <vector>

#include "core/base/bytes.hpp"
#include "core/base/clock.hpp"
#include "core/base/members.hpp"

namespace tessera {
namespace packing {

template <class T, template <class...> class Template>
constexpr bool is_a = false;
template <template <class...> class Template, class... Args>
constexpr bool is_a<Template<Args...>, Template> = true;

template <class T>
void put(std::string& out, const T& value) {
  if constexpr (std::is_integral_v<T> || std::is_enum_v<T> || std::is_same_v<T, Nanos>) {
    put_word(out, value);
  } else if constexpr (std::is_same_v<T, std::string>) {
    put_string(out, value);
  } else if constexpr (is_a<T, std::vector>) {
    put_varint(out, value.size());
    for (const auto& item : value) put(out, item);
  } else if constexpr (is_a<T, std::optional>) {
    put_varint(out, value ? 1 : 0);
    if (value) put(out, *value);
  } else if constexpr (is_a<T, std::variant>) {
    put_varint(out, value.index());
    std::visit([&](const auto& held) { put(out, held); }, value);
  } else if constexpr (!std::is_empty_v<T>) {
    // members() is written once, for reading and writing alike.
    std::apply([&](const auto&... field) { (put(out, field), ...); },
               members(const_cast<T&>(value)));
  }
}

template <class T>
void get(ByteReader& input, T& value);

template <size_t index = 0, class Variant>
void get_alternative(ByteReader& input, Variant& value, uint64_t wanted) {
  if constexpr (index == std::variant_size_v<Variant>) {
    throw FormatError("a message is of an unknown kind");
  } else if (wanted == index) {
    packing::get(input, value.template emplace<index>());
  } else {
    get_alternative<index + 1>(input, value, wanted);
  }
}

template <class T>
void get(ByteReader& input, T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    value = input.byte() != 0;
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    value = input.word<T>();
  } else if constexpr (std::is_same_v<T, Nanos>) {
    value = Nanos(input.word<Nanos::rep>());
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = input.string();
  } else if constexpr (is_a<T, std::vector>) {
    for (size_t left = input.count(input.rest().size(), "items"); left > 0; --left) {
      packing::get(input, value.emplace_back());
    }
  } else if constexpr (is_a<T, std::optional>) {
    if (input.varint() != 0) packing::get(input, value.emplace());
  } else if constexpr (is_a<T, std::variant>) {
    get_alternative(input, value, input.varint());
  } else if constexpr (!std::is_empty_v<T>) {
    std::apply([&](auto&... field) { (packing::get(input, field), ...); }, members(value));
  }
}

}  // namespace packing

template <class T>
std::string pack(const T& value) {
  std::string out;
  packing::put(out, value);
  return out;
}

/// Throws FormatError.
template <class T>
T unpack(std::string_view bytes) {
  ByteReader input(bytes);
  T value{};
  packing::get(input, value);
  return value;
}

/// For std::visit over a message: Handlers{[](A a) {...}, [](B b) {...}}.
template <class... Handler>
struct Handlers : Handler... {
  using Handler::operator()...;
};
template <class... Handler>
Handlers(Handler...) -> Handlers<Handler...>;

}  // namespace tessera
