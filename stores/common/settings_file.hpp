// A small file of NAME=VALUE lines, in which a site keeps what must not be in its configuration.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include <tessera/text.hpp>

namespace tessera::stores {

struct SettingsFile {
  struct Line {
    int number;
    std::string text;
  };

  /// Throws BadOption. No message quotes the file, which may hold secrets.
  explicit SettingsFile(const std::string& path);

  std::vector<Line> lines;  ///< Trimmed, and without blank ones and comments.
  mode_t mode = 0;
};

}  // namespace tessera::stores
