// Making a file that a person saved into plain JSON, with every line where it was.
#pragma once

#include <string>
#include <string_view>

namespace tessera {

constexpr size_t max_json_depth = 32;

/// Turns UTF-8 or UTF-16 with any line ends into UTF-8 with LF and no byte-order mark. Throws
/// UsageError, which names `path`, for damaged UTF-16.
std::string normalise_text(std::string_view bytes, std::string_view path);

/// Blanks out comments, trailing commas and no-break spaces. Throws UsageError "LINE: cause" for
/// the slips that a JSON parser would describe badly, and for nesting past the limit.
std::string plain_json(std::string text);

}  // namespace tessera
