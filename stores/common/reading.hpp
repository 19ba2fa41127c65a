// What the readers of all stores are given.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "analysis/reader.hpp"

namespace tessera::stores {

using analysis::Period;
using analysis::Reader;
using analysis::SampleHead;
using analysis::SchemaSummary;
using analysis::Selection;
using analysis::Sighting;
using analysis::Visitor;

/// The commands take ReaderSettings::credentials_file from this variable, and errors name it.
constexpr const char* credentials_variable = "TESSERA_CLICKHOUSE_CREDENTIALS";

struct ReaderSettings {
  std::string location;          ///< A path or a URL.
  std::string credentials_file;  ///< For a server. It may be empty.
  /// Gets what the user should know, though the reading goes on.
  std::function<void(const std::string&)> note = [](const std::string&) {};
};

}  // namespace tessera::stores
