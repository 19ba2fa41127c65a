#pragma once

#include <string>
#include <vector>

#include <tessera/context.hpp>

#include "core/base/clock.hpp"
#include "stores/common/credentials.hpp"

namespace tessera::remote_write {

/// The store's options, and what the files that they name hold. Text that is not set is empty.
struct Settings {
  static std::vector<Option> options();

  /// Throws BadOption. No message quotes the URL or a file, since either may hold a secret.
  explicit Settings(const Context& context);

  bool operator==(const Settings&) const = default;

  bool sends(const std::string& schema) const;

  /// The URL without its query, for messages.
  std::string shown_url() const { return url.substr(0, url.find('?')); }
  std::string without_secrets(std::string text) const;

  std::string url;
  stores::Credentials credentials;
  std::string token;
  std::string ca_file;
  std::string tenant;
  std::vector<std::string> schemas;
  std::vector<std::string> excluded_schemas;
  Nanos max_age;
  Nanos timeout;
};

}  // namespace tessera::remote_write
