#pragma once

#include "stores/common/sample_sink.hpp"

namespace tessera::stores {

/// Makes the store if it is missing. A daemon may be writing it too. It deletes nothing, and stops
/// with an error before the disk is full.
std::unique_ptr<SampleSink> open_history_sink(const std::string& directory);

}  // namespace tessera::stores
