// The stores that can be read. A new reader is one more case in readers.cpp, and one more library
// in CMakeLists.txt.
#pragma once

#include "stores/common/reading.hpp"

namespace tessera::stores {

/// Opens a store for reading only. Throws UsageError if the location cannot name one.
std::unique_ptr<Reader> open_reader(const ReaderSettings& settings);

/// What a location can be, for a command's help.
std::string describe_locations();

}  // namespace tessera::stores
