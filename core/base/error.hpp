#pragma once

#include <stdexcept>
#include <utility>

#include "core/base/format.hpp"

namespace tessera {

/// Wrong usage or configuration: the program ends with status 2. Any other error gives 1.
struct UsageError : std::runtime_error {
  using runtime_error::runtime_error;
};

/// Bytes from a peer, a file or another process that break their format or its limits.
struct FormatError : std::runtime_error {
  using runtime_error::runtime_error;
};

template <class Error = std::runtime_error, class... Args>
[[noreturn]] void fail(FormatString<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace tessera
