#pragma once

#include "stores/history/hour_rewrite.hpp"

namespace tessera::history {

/// `layouts` gets what the block changes there.
void insert_block(Connection& file, const Block& block, LayoutChanges& layouts);

/// Writes the days' files, and keeps those open that it has written lately.
class DayWriter {
 public:
  DayWriter(std::string directory, int64_t wal_bytes)
      : directory_(std::move(directory)), wal_bytes_(wal_bytes) {}

  /// The file for new blocks. It is a partial one if the day's own has been deleted.
  DayFile file_for(Tier tier, Nanos time) const;

  /// In one transaction. Throws sqlite::Damaged if the file is.
  void write(const std::string& name, const std::vector<const Replacement*>& replacements);

  /// Renames a broken file, since a write could cost more of it. Returns its new name.
  std::string set_aside(const std::string& name);

  /// Leaves those that have not been written for this long as single, finished files.
  void close_files(Nanos unused_for = 0ns);

 private:
  struct OpenFile {
    std::unique_ptr<WriteFile> file;
    Nanos used;
  };

  std::string directory_;
  int64_t wal_bytes_;
  std::map<std::string, OpenFile> files_;
};

}  // namespace tessera::history
