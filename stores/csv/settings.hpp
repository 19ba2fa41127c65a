// The csv store's options, checked against each other.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include <tessera/context.hpp>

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

  /// Both count from 1970.
  bool is_due(std::chrono::seconds started, std::chrono::seconds now) const;
};

struct CsvSettings {
  static std::vector<Option> options();
  /// Throws BadOption.
  explicit CsvSettings(const Context& context);

  bool selects(const std::string& schema) const;

  std::string directory;             ///< With the container, if there is one.
  std::vector<std::string> schemas;  ///< Patterns. None stands for all.
  std::optional<LdmsStyle> ldms;
  Rolling rolling;
};

}  // namespace tessera::stores
