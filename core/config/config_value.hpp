// Typed access to a configuration file. Every error is a UsageError "FILE:LINE: key: cause".
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/clock.hpp"
#include "core/base/error.hpp"

namespace Json {
class Value;
}

namespace tessera {

/// A value in a configuration file. It keeps the parsed file alive.
class ConfigValue {
 public:
  /// The object that the file holds.
  static ConfigValue read_file(const std::string& path);
  static ConfigValue parse(const std::string& path, std::string_view bytes);

  [[noreturn]] void refuse(std::string_view cause) const;

  /// Runs `action`, and adds this value's file, line and key to any UsageError that it throws.
  template <class Action>
  auto with_location(Action action) const {
    try {
      return action();
    } catch (const UsageError& cause) {
      refuse(cause.what());
    }
  }

  /// Requires an object that has no keys but these.
  void allow_keys(const std::vector<std::string>& known) const;
  std::vector<std::string> keys() const;
  std::optional<ConfigValue> find(const std::string& key) const;
  ConfigValue require(const std::string& key) const;

  bool is_boolean() const;
  bool is_list() const;
  bool is_object() const;
  /// A list's items, or else this alone.
  std::vector<ConfigValue> items() const;

  /// Text has each ${VAR} replaced. A number or a boolean may come as text through one.
  std::string text() const;
  int64_t integer(int64_t least = INT64_MIN, int64_t most = INT64_MAX) const;
  bool boolean() const;
  Nanos duration(Nanos least = Nanos::min(), Nanos most = Nanos::max()) const;
  int64_t size(int64_t least = 0) const;
  /// Made absolute, taking a relative one from `directory`.
  std::string path(const std::string& directory) const;
  /// A number as it was written, or text.
  std::string text_or_number() const;

 private:
  struct Source;

  ConfigValue(std::shared_ptr<const Source> source, const Json::Value* value, std::string key)
      : source_(std::move(source)), value_(value), key_(std::move(key)) {}

  [[noreturn]] void expected(std::string_view what) const;
  bool uses_variable() const;

  std::shared_ptr<const Source> source_;
  const Json::Value* value_;
  std::string key_;
};

}  // namespace tessera
