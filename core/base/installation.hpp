// Where the parts of Tessera are, relative to the running program, built or installed.
#pragma once

#include <string>
#include <string_view>

namespace tessera {

/// What a program of the daemon says when it finds that an upgrade has replaced its files.
constexpr const char* another_release =
    "the running tesserad is of another release than the installed one; restart it";

std::string_view version();
std::string plugin_directory();
std::string companion_path(std::string_view name);

}  // namespace tessera
