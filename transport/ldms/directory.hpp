// The directory of a producer's sets: JSON, in one or more messages.
#pragma once

#include <string>
#include <vector>

#include "core/base/clock.hpp"
#include "transport/ldms/exports.hpp"

namespace tessera::ldms {

enum class DirectoryKind : uint8_t { listing = 0, removed = 1, added = 2, changed = 3 };

/// Returns the bodies of the messages that list these sets. There is at least one.
std::vector<std::string> directory_bodies(DirectoryKind kind,
                                          const std::vector<const Export*>& sets,
                                          const Access& access);

struct DirectoryPart {
  struct Entry {
    std::string instance;
    std::string schema;
    std::optional<Nanos> interval;
  };

  DirectoryKind kind;
  std::vector<Entry> entries;
};

/// Throws FormatError.
DirectoryPart parse_directory(std::string_view body);

}  // namespace tessera::ldms
