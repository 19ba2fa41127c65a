// Making a file that a person saved into plain JSON, with every line where it was.
#pragma once

#include <string>
#include <string_view>

namespace tessera {

constexpr size_t max_json_depth = 32;

/// UTF-8 with LF line ends and no byte-order mark, from that or UTF-16, with any line ends.
std::string normalise_text(std::string_view bytes);

/// Blanks out comments, trailing commas and no-break spaces. Throws UsageError "LINE: cause" for
/// the slips that a JSON parser would describe badly, and for nesting past the limit.
std::string plain_json(std::string text);

}  // namespace tessera
