// {fmt}, from version 6 on. Include this in place of its own headers.
#pragma once

#include <fmt/core.h>
// Since version 11, fmt::format belongs to the larger header. It is slow to compile, so older
// versions do without it.
#if FMT_VERSION >= 110000
#include <fmt/format.h>
#endif

namespace tessera {

/// A format for these arguments. Versions before 8 check it when it is used, not when compiling.
#if FMT_VERSION >= 80000
template <class... Args>
using FormatString = fmt::format_string<Args...>;
#else
template <class... Args>
using FormatString = fmt::string_view;
#endif

}  // namespace tessera
