#pragma once

#include <tessera/json.hpp>

namespace tessera::cli {

using tessera::append_json_text;

}  // namespace tessera::cli
