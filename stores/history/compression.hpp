#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tessera::history {

/// Appends one zstd frame that holds the pieces one after another. Each piece of some size gets a
/// code table of its own, so like bytes should be in one piece.
void compress(const std::vector<std::string_view>& pieces, std::string& out);

/// Throws FormatError, also for a frame that would give more than `limit` bytes.
std::string decompress(std::string_view frame, size_t limit);

}  // namespace tessera::history
