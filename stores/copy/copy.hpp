// Copying the samples of any store, or of CSV files, into a history or a ClickHouse store.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "stores/common/sample_source.hpp"

namespace tessera::stores {

struct CopyRequest {
  std::string from;
  std::string to;
  std::string credentials_file;  ///< For ClickHouse servers. It may be empty.
  /// Further options of the clickhouse plugin, as KEY=VALUE.
  std::vector<std::string> target_options;
  SourceScope scope;
  /// Fills in the kinds and units of a schema that CSV gave, as far as the caller knows them.
  std::function<void(Schema&)> add_meanings = [](Schema&) {};
  /// Gets what the user should know, though the copy goes on.
  std::function<void(const std::string&)> note = [](const std::string&) {};
  std::function<void(double share)> progress = [](double) {};
};

struct CopyCounts {
  uint64_t copied = 0;  ///< With those that the target had already.
  uint64_t rejected = 0;
  uint64_t unreadable = 0;  ///< Lines, files and parts of a store.

  bool is_complete() const { return rejected == 0 && unreadable == 0; }
};

inline bool is_url(const std::string& location) {
  return location.find("://") != std::string::npos;
}

/// Throws UsageError, before the target is made, if either location is wrong.
CopyCounts copy_samples(const CopyRequest& request);

}  // namespace tessera::stores
