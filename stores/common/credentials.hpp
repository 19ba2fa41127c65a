// The files that hold a store's secrets. Errors are BadOption, and never quote the file.
#pragma once

#include "stores/common/settings_file.hpp"

namespace tessera::stores {

struct Credentials {
  std::string user;  ///< Empty for none.
  std::string password;

  bool operator==(const Credentials&) const = default;
};

/// Refuses a file that others than its owner and its group have access to.
std::vector<SettingsFile::Line> read_secret_lines(const std::string& path);

/// Reads the lines `user = NAME` and, if there is one, `password = SECRET`.
Credentials read_credentials(const std::string& path);

}  // namespace tessera::stores
