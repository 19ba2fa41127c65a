#include "core/config/config_keys.hpp"

namespace tessera {

void find_keys(const ConfigValue& object, const ConfigKeys& keys) {
  std::vector<std::string> names;
  names.reserve(keys.size());
  for (const ConfigKey& key : keys) names.push_back(key.name);
  object.allow_keys(names);
  for (const ConfigKey& key : keys) {
    if (key.kept != nullptr) *key.kept = object.find(key.name);
  }
}

void read_keys(const ConfigValue& object, const ConfigKeys& keys) {
  find_keys(object, keys);
  for (const ConfigKey& key : keys) {
    const std::optional<ConfigValue> value =
        key.required ? object.require(key.name) : object.find(key.name);
    if (value && key.read) key.read(*value);
  }
}

}  // namespace tessera
