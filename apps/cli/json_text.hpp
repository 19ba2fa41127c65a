#pragma once

#include <string>
#include <string_view>

namespace tessera::cli {

/// Appends a JSON string that is also safe on a terminal. A byte that is not UTF-8 becomes U+FFFD.
/// jsoncpp is not used for output: it sorts keys, and prints 0.1 with 17 digits.
void append_json_text(std::string& out, std::string_view text);

}  // namespace tessera::cli
