#pragma once

#include "stores/history/scan.hpp"

namespace tessera::history {

/// Reader::read_steps(), from rollups where they are up to date, and otherwise from raw samples.
bool read_steps(OpenStore& store, const stores::Selection& selection, const analysis::Steps& steps,
                const stores::Visitor& visitor);

/// The days of a period that have rollups, but no file of this tier or a finer one.
std::vector<Period> days_without(Snapshot& snapshot, Tier tier, Period period);

}  // namespace tessera::history
