#pragma once

#include "stores/history/scan.hpp"

namespace tessera::history {

/// Reader::read_steps(), from rollups where they are up to date, and otherwise from raw samples.
bool read_steps(OpenStore& store, const stores::Selection& selection, const analysis::Steps& steps,
                const stores::Visitor& visitor);

}  // namespace tessera::history
