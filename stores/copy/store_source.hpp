#pragma once

#include <memory>

#include "stores/common/sample_source.hpp"

namespace tessera::stores {

/// The samples that a store holds now.
std::unique_ptr<SampleSource> open_store_source(std::unique_ptr<analysis::Reader> reader,
                                                SourceScope scope, SourceListener listener);

}  // namespace tessera::stores
