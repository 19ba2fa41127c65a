// The keys of an object in a configuration file. One list says both which keys are allowed and how
// each is read.
#pragma once

#include <functional>

#include "core/config/config_value.hpp"

namespace tessera {

struct ConfigKey {
  using Read = std::function<void(const ConfigValue&)>;
  enum class Need : uint8_t { optional, required };

  /// `reader` gets the key's value, if the object has one.
  ConfigKey(std::string key, Read reader, Need need = Need::optional)
      : name(std::move(key)), read(std::move(reader)), required(need == Need::required) {}
  /// The value is put into `value`, for a key whose meaning depends on others.
  ConfigKey(std::string key, std::optional<ConfigValue>& value, Need need = Need::optional)
      : name(std::move(key)), kept(&value), required(need == Need::required) {}
  /// The key is allowed, and other code looks it up.
  explicit ConfigKey(std::string key) : name(std::move(key)) {}

  std::string name;
  Read read;
  std::optional<ConfigValue>* kept = nullptr;
  bool required = false;
};

using ConfigKeys = std::vector<ConfigKey>;

/// Refuses any key that is not in the list, and hands out the values that are to be kept. It calls
/// no reader, and requires no key.
void find_keys(const ConfigValue& object, const ConfigKeys& keys);

/// Does what find_keys() does. Then, in the list's order, it calls the reader of each key that is
/// there, and refuses the lack of one that is required.
void read_keys(const ConfigValue& object, const ConfigKeys& keys);

}  // namespace tessera
