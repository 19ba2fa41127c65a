// Rollups are kept as blocks too, of samples that have several cells for each of their set's.
#pragma once

#include "stores/history/block.hpp"

namespace tessera::history {

/// Appends the blocks of one set's rollups of one hour.
void code_rollups(const std::vector<Rollup>& rollups, bool are_figures, std::vector<Block>& blocks);

/// Appends the wanted rollups of a block. Throws FormatError.
void decode_rollups(std::string_view data, const std::string& node, const Projection& projection,
                    const Wanted& wanted, std::vector<Rollup>& rollups);

}  // namespace tessera::history
