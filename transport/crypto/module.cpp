#include "transport/crypto/crypto.hpp"

const tessera::transport::Crypto* tessera_crypto() {
  return &tessera::transport::crypto();
}
