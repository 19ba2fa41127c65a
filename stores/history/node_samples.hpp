#pragma once

#include "stores/history/snapshot.hpp"

namespace tessera::history {

/// The order in which a node's samples are given.
bool comes_before(const Sample& one, const Sample& other);

/// A node's chains and raw blocks that hold samples of the period.
std::vector<Part> parts_within(Snapshot& snapshot, const std::string& node, Period period,
                               const std::string& schema);
/// Those that hold samples which bear on the period's rollups.
std::vector<Part> parts_around(Snapshot& snapshot, const std::string& node, Period period);

/// Gives `take` the wanted samples of a node's parts in order, each once, for as long as it returns
/// true. Only the parts that overlap in time are in memory together. Returns the damaged ones.
std::vector<Part> merge_parts(Snapshot& snapshot, std::vector<Part> parts, const Wanted& wanted,
                              const std::function<bool(Sample&)>& take);

}  // namespace tessera::history
