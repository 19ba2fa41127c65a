// Finding the data files of a folder, with their schemas and companions.
#pragma once

#include "stores/csv/folder_source.hpp"
#include "stores/csv/line_reader.hpp"

namespace tessera::stores::csv {

/// Sorted by path. Throws UsageError if there are none.
std::vector<InputFile> find_input_files(const FolderSettings& settings);

}  // namespace tessera::stores::csv
