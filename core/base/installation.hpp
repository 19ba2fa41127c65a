// Where the parts of Tessera are, relative to the running program, built or installed.
#pragma once

#include <string>
#include <string_view>

namespace tessera {

std::string_view version();
std::string plugin_directory();
std::string companion_path(std::string_view name);

}  // namespace tessera
