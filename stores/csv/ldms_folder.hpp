// Which file of a container takes which lines. The names there do not tell stores or column lists
// apart, and ldmsd may have written under them, so each is claimed and examined before it is used.
#pragma once

#include <string>
#include <vector>

#include "stores/csv/checkpoint.hpp"
#include "stores/csv/ldms_columns.hpp"

namespace tessera::stores {

/// A data file to begin or to continue, and the HEADER and KIND files that it lacks.
struct Placement {
  struct Companion {
    FileState file;
    std::string content;
  };

  FileState data;
  std::vector<Companion> companions;
};

class LdmsFolder {
 public:
  LdmsFolder(Context context, std::string directory, LdmsStyle style)
      : context_(context), directory_(std::move(directory)), style_(style) {}

  /// The same for all headings whose lines can share a file, as long as the options stay.
  std::string series_of(const LdmsHeading& heading) const;

  /// Writes only claims. `now` is in seconds since 1970. `contested` names a file to keep out of.
  Placement place(const LdmsHeading& heading, int64_t now, const std::string& contested) const;

 private:
  /// Returns why the files of this stem cannot take the lines, or else nothing.
  std::string examine(const std::string& stem, const LdmsHeading& heading, int64_t now,
                      Placement& placement) const;
  std::string unused_suffix(const std::string& stem, int64_t now) const;

  Context context_;
  std::string directory_;
  LdmsStyle style_;
};

}  // namespace tessera::stores
