#pragma once

#include <stdexcept>

namespace tessera::transport {

/// The connection has ended, in order or by an error.
struct SocketClosed : std::runtime_error {
  using runtime_error::runtime_error;
};

}  // namespace tessera::transport
