// The csv store's options, checked against each other.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include <tessera/context.hpp>

#include "stores/common/file_system.hpp"

namespace tessera::stores {

/// The choices within the layout of LDMS's store_csv.
struct LdmsStyle {
  bool altheader = false;
  bool typeheader = false;
  bool ietfcsv = false;
  bool milliseconds = false;
  bool stamped = false;  ///< Files roll, and so their names end in a time.
};

/// When a file ends.
struct Rolling {
  std::optional<std::chrono::nanoseconds> interval;
  std::optional<std::chrono::seconds> at;  ///< After local midnight. Only with an interval.
  uint64_t size = UINT64_MAX;
  uint64_t samples = UINT64_MAX;

  bool ever() const { return interval || size != UINT64_MAX || samples != UINT64_MAX; }
  /// Both count from 1970.
  bool is_due(std::chrono::seconds started, std::chrono::seconds now) const;
};

/// Where the files go, and the rights that new ones get, less the umask.
struct Folder {
  std::string path;  ///< With the container, if there is one.
  mode_t file_mode = new_file_mode;
  mode_t directory_mode = new_directory_mode;
};

struct CsvSettings {
  static std::vector<Option> options();
  /// Throws BadOption.
  explicit CsvSettings(const Context& context);

  bool selects(const std::string& schema) const;

  Folder folder;
  std::vector<std::string> schemas;  ///< Patterns. None stands for all.
  std::optional<LdmsStyle> ldms;
  Rolling rolling;
};

}  // namespace tessera::stores
