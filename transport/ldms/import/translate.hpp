// From ldmsd's configuration files to Tessera's.
#pragma once

#include <json/value.h>

#include <functional>

#include "transport/ldms/import/script.hpp"

namespace tessera::ldms::import {

struct Input {
  Words files;
  Words flags;  ///< ldmsd's own: -x, -a and -A, each followed by its value.
  /// Gives a file's bytes, or throws.
  std::function<std::string(const std::string& path)> read;
  std::function<bool(const std::string& path)> exists;
};

struct Translation {
  Json::Value daemon{Json::objectValue};        ///< tesserad.json
  std::map<std::string, Json::Value> samplers;  ///< The files of plugins.d, by instance.
};

/// Throws UsageError "FILE:LINE: cause". Either way `notices` gets all that had no equivalent.
Translation translate(const Input& input, Words& notices);

}  // namespace tessera::ldms::import
