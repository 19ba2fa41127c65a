#pragma once

#include "transport/crypto/crypto.hpp"

namespace tessera::transport {

std::unique_ptr<Tls> make_openssl_tls();

}  // namespace tessera::transport
