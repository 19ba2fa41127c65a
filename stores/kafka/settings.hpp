// librdkafka's configuration: the store's defaults, a site's file, and what may not be changed.
#pragma once

#include <librdkafka/rdkafka.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tessera::kafka {

/// Owns an object of librdkafka's.
template <auto destroy>
struct Destroyer {
  void operator()(auto* object) const { destroy(object); }
};
template <class Object, auto destroy>
using Owned = std::unique_ptr<Object, Destroyer<destroy>>;

using Conf = Owned<rd_kafka_conf_t, rd_kafka_conf_destroy>;

class Settings {
 public:
  /// `brokers` is a list with commas.
  explicit Settings(const std::string& brokers);

  /// Applies a file of NAME=VALUE lines. Throws BadOption, which names the line.
  void read(const std::string& path);

  Conf copy() const { return Conf(rd_kafka_conf_dup(conf_.get())); }
  std::string value_of(const char* name) const;

  /// All text from librdkafka passes through here before it is shown.
  std::string without_secrets(std::string text) const;

 private:
  /// A setting that a site may repeat, but not change.
  struct Fixed {
    const char* name;
    std::string value;
    const char* reason;
  };

  void set(const std::string& name, const std::string& value);
  /// Returns the setting's name.
  std::string apply(std::string_view line);

  Conf conf_{rd_kafka_conf_new()};
  std::vector<Fixed> fixed_;
  std::vector<std::string> secrets_;
};

}  // namespace tessera::kafka
